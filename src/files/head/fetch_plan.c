#include "files/head/fetch_plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sparse.h"
#include "files/head/fetch_folder.h"
#include "files/head/fetch_name.h"
#include "files/head/moves.h"
#include "files/head/stage_list.h"

/* The stamp of a directory of the job's own, until the moves are made. */
enum { OWN_DIRECTORY = 1 };

static struct {
    struct fetch_store *store;
    struct ledger *ledger;
    void (*tell)(enum detour, const char *);
    struct strings folders; /* by writer */
    struct buffer *moves;
    struct buffer *last_moves; /* removals and times, which are made last and from the inside out */
    size_t last_count;
    struct table made_up; /* the paths of the form NAME.HOST that the ledger has */
    uint32_t copies;
    char *writable; /* the last directory that was found to be so */
    char *problem;
} plan;

// NOLINTBEGIN(bugprone-macro-parentheses): `name` is declared
#define EACH_VERSION(name, entry)                                                                            \
    for (struct version *name = (entry)->versions; name < (entry)->versions + (entry)->count; name++)
// NOLINTEND(bugprone-macro-parentheses)

static void note_problem(const char *path)
{
    if (!plan.problem)
        plan.problem = text_format("cannot write %s: %s", path, strerror(errno));
}

static void put_last(struct move move)
{
    put_move(APPEND(plan.last_moves, plan.last_count), move);
}

/* These four hand over a path. */

static char *from_here(const char *path)
{
    return fetch_folder_join(plan.store->folder.base, path);
}

static char *in_private_folder(const struct ledger_entry *entry, const struct version *version)
{
    const struct sender *sender = &plan.store->senders[plan.ledger->writers[version->writer].node];
    return text_format("%s/%s/%s", plan.store->folder.trees, sender->tree, entry->name);
}

static char *location(const struct ledger_entry *entry, const struct version *version)
{
    if (!version->arrived)
        return from_here(version->path);
    char *inside = in_private_folder(entry, version),
         *path = fetch_folder_join(plan.store->folder.path, inside);
    free(inside);
    return path;
}

/* NAME.HOST, or NAME.HOST.2 and so on if that is a result too, or is the name of another writer's version. */
static char *name_for_host(const struct ledger_entry *entry, const struct version *version, const char *path)
{
    const char *host = plan.ledger->writers[version->writer].host;
    for (uint32_t number = 1;; number++) {
        char *suffix = text_format(number > 1 ? ".%s.%u" : ".%s", host, number);
        char *name = fetch_folder_vary(entry->name, "%s", suffix),
             *varied = fetch_folder_vary(path, "%s", suffix);
        bool taken = ledger_find(plan.ledger, name);
        EACH_VERSION (other, entry)
            taken |= other != version && !other->retired && other->path && text_equal(other->path, varied);
        free(suffix);
        free(name);
        if (!taken)
            return varied;
        free(varied);
    }
}

static bool is_file(const struct version *version)
{
    return version->kind >= VERSION_LINK;
}

static bool is_in(const struct version *version, const char *folder)
{
    return text_equal(plan.folders.items[version->writer], folder);
}

static uint64_t stamp_at(const char *path)
{
    struct stat status;
    char *here = from_here(path);
    uint64_t stamp = file_lstat(here, &status) == 0 ? file_stamp(&status) : 0;
    free(here);
    return stamp;
}

/* A file that the user has changed or removed since an earlier set is the user's from now on. */
static void forget_changed_files(struct ledger_entry *entry)
{
    for (uint32_t i = entry->count; i-- > 0;) {
        const struct version *version = &entry->versions[i];
        if (is_file(version) && !version->arrived && stamp_at(version->path) != version->stamp)
            ledger_forget(entry, i);
    }
}

/* Each new file is compared with one of each kind that is known. */
static void tell_contents_apart(struct ledger_entry *entry)
{
    struct strings known = {0};
    uint32_t *numbers = NULL, count = 0, highest = 0;
    EACH_VERSION (version, entry)
        highest = GREATER(highest, version->contents);
    EACH_VERSION (version, entry) {
        if (!is_file(version) || version->retired)
            continue;
        char *path = location(entry, version);
        uint32_t i = 0;
        while (i < count &&
               (version->arrived ? !sparse_equal(path, known.items[i]) : numbers[i] != version->contents))
            i++;
        if (version->arrived)
            version->contents = i < count ? numbers[i] : ++highest;
        if (i == count) {
            *APPEND(numbers, count) = version->contents;
            strings_add(&known, path);
        }
        free(path);
    }
    strings_free(&known);
    free(numbers);
}

/* With `follow`, the path may be a link to it, as that of --stage may. */
static bool is_source_of(const struct ledger_entry *entry, const char *path, bool follow)
{
    struct stat status, staged;
    char *source = stage_list_seen(entry->name) ? stage_list_source(entry->name) : NULL;
    bool same = source && (follow ? file_stat : file_lstat)(path, &status) == 0 &&
                file_lstat(source, &staged) == 0 && status.st_dev == staged.st_dev &&
                status.st_ino == staged.st_ino && (!follow || S_ISDIR(staged.st_mode));
    free(source);
    return same;
}

/* What is at a path, beside the `result` that is meant for it, if any. Sets its stamp, or 0. */
static enum at_name look_at(const struct ledger_entry *entry, const char *path, const struct version *result,
                            uint64_t *stamp)
{
    struct stat status;
    char *here = from_here(path), *new = result &&is_file(result) ? location(entry, result) : NULL;
    bool own = false, is_there = file_lstat(here, &status) == 0;
    bool for_directory = result && result->kind == VERSION_DIRECTORY;
    *stamp = is_there ? file_stamp(&status) : 0;
    EACH_VERSION (version, entry)
        own |=
            is_file(version) && version->path && version->stamp == *stamp && text_equal(version->path, path);
    bool is_source = is_there && is_source_of(entry, here, false);
    bool is_input = is_source && (own || *stamp == *stage_list_seen(entry->name));
    bool is_equal = for_directory ? is_there && (S_ISDIR(status.st_mode) || is_source_of(entry, here, true))
                                  : is_there && new && !is_input && !own &&sparse_equal(new, here);
    /* What looks like the user's edit may be the job's own file from a set that the ledger lacks. */
    bool is_edited = is_source && !(result && plan.ledger->lacks_a_set);
    enum at_name at_name = !is_there   ? AT_NOTHING
                           : is_equal  ? AT_EQUAL
                           : is_input  ? AT_INPUT
                           : own       ? AT_OWN
                           : is_edited ? AT_EDITED
                                       : AT_UNSEEN;
    free(here);
    free(new);
    return at_name;
}

/* A directory that is closed must show before the first move, or the set would stop half way. */
static void check_writable(const char *path)
{
    char *here = from_here(path), *above = text_sibling(here, ".");
    if (!(plan.writable && text_equal(plan.writable, above)) && file_access(above, W_OK | X_OK) < 0 &&
        errno != ENOENT && errno != ENOTDIR && errno != ELOOP)
        note_problem(here);
    free(plan.writable);
    plan.writable = above;
    free(here);
}

static bool has_own_directory(const struct ledger_entry *entry, const char *path)
{
    EACH_VERSION (old, entry)
        if (old->kind == VERSION_DIRECTORY && old->stamp && text_equal(old->path, path))
            return true;
    return false;
}

/* A file of an earlier set that needs another name is copied, since other writers may share it. */
static void plan_file(const struct ledger_entry *entry, const struct version *version, const char *to,
                      uint64_t stamp)
{
    if (!version->arrived && text_equal(version->path, to))
        return;
    char *from = version->arrived ? in_private_folder(entry, version) : text_format("copy-%u", plan.copies++);
    char *old = location(entry, version), *copy = fetch_folder_join(plan.store->folder.path, from);
    if (!version->arrived &&
        !(private_folder_make(&plan.store->folder, plan.store->job) && sparse_copy(old, copy)))
        note_problem(plan.store->folder.base);
    check_writable(to);
    struct move move = {MOVE_FILE, to, from, stamp, 0, 0};
    /* In the place of the job's own directory, it must wait until that has been emptied and removed. */
    if (has_own_directory(entry, to))
        put_last(move);
    else
        put_move(plan.moves, move);
    free(from);
    free(old);
    free(copy);
}

/* Returns the stamp for its versions. */
static uint64_t plan_directory(const struct ledger_entry *entry, const struct version *version,
                               const char *to, enum at_name at_name, uint64_t stamp)
{
    bool own = at_name != AT_EQUAL;
    if (own) {
        check_writable(to);
        put_move(plan.moves, (struct move){MOVE_DIRECTORY, to, NULL, stamp, version->mode, 0});
    }
    own |= has_own_directory(entry, to);
    if (own)
        put_last((struct move){MOVE_TIME, to, .time = version->time});
    return own ? OWN_DIRECTORY : 0;
}

/* The new path of each version of the entry at hand, by its index, and the stamp that goes with that. */
struct places {
    char **paths;
    uint64_t *stamps;
};

/* Plans one result, and gives its path to it and, if they `share` it, to the others like it in the folder. */
static void plan_result(struct ledger_entry *entry, struct version *result, const char *to, bool share,
                        struct places *places)
{
    uint64_t stamp;
    enum at_name at_name = look_at(entry, to, result, &stamp);
    uint64_t may_go = fetch_name(at_name, SENT_ONE).old == OLD_GOES ? stamp : 0;
    if (is_file(result))
        plan_file(entry, result, to, may_go);
    stamp = is_file(result) ? 0 : plan_directory(entry, result, to, at_name, may_go);
    EACH_VERSION (version, entry)
        if (version == result || (share && !version->retired && version->kind == result->kind &&
                                  is_in(version, plan.folders.items[result->writer]))) {
            places->paths[version - entry->versions] = text_copy(to);
            places->stamps[version - entry->versions] = stamp;
        }
}

static bool is_among(const struct ledger_entry *entry, const struct places *places, const char *path)
{
    for (uint32_t i = 0; i < entry->count; i++)
        if (places->paths[i] && text_equal(places->paths[i], path))
            return true;
    return false;
}

static void plan_beside(struct ledger_entry *entry, struct version *result, const char *path, bool share,
                        struct places *places)
{
    char *to = name_for_host(entry, result, path);
    /* Two nodes may have one name. */
    for (uint32_t number = 2; is_among(entry, places, to); number++) {
        free(to);
        to = fetch_folder_vary(path, ".%s.%u", plan.ledger->writers[result->writer].host, number);
    }
    table_set_index(&plan.made_up, table_key(to), (uint32_t)(entry - plan.ledger->entries));
    plan_result(entry, result, to, share, places);
    free(to);
}

static struct ledger_entry *parent_of(const struct ledger_entry *entry)
{
    const char *slash = strrchr(entry->name, '/');
    char *name = mem_copy(entry->name, slash ? (size_t)(slash - entry->name) : 0);
    struct ledger_entry *parent = slash ? ledger_find(plan.ledger, name) : NULL;
    free(name);
    return parent;
}

/* Its directory may itself have got another name. Handed over. */
static char *own_path(const struct ledger_entry *entry, const char *folder)
{
    const struct ledger_entry *parent = parent_of(entry);
    for (uint32_t i = 0; parent && i < parent->count; i++)
        if (parent->versions[i].kind == VERSION_DIRECTORY && is_in(&parent->versions[i], folder))
            return fetch_folder_join(parent->versions[i].path, text_base_name(entry->name));
    return fetch_folder_join(folder, entry->name);
}

/* The version that may take the name: a directory before a file, and a new one before an old. NULL for a
 * removal. */
static struct version *choose_first(struct ledger_entry *entry, const char *folder, bool *differ)
{
    struct version *first = NULL;
    EACH_VERSION (version, entry) {
        if (version->retired || version->kind == VERSION_GONE || !is_in(version, folder))
            continue;
        *differ |= first && (first->kind != version->kind || first->contents != version->contents);
        if (!first || version->kind == VERSION_DIRECTORY ||
            (is_file(first) && version->arrived && !first->arrived))
            first = version;
    }
    return first;
}

/* What earlier sets have put in this folder for the name, and no version has any more. */
static void plan_removals(struct ledger_entry *entry, const char *folder, const char *kept,
                          const struct places *places)
{
    bool has_directory = false;
    EACH_VERSION (version, entry)
        has_directory |= version->kind == VERSION_DIRECTORY && !version->retired && is_in(version, folder);
    EACH_VERSION (old, entry) {
        if (!old->path || !old->stamp || !is_in(old, folder))
            continue;
        if (is_file(old) ? !is_among(entry, places, old->path) && !text_equal(old->path, kept)
                         : !has_directory)
            put_last((struct move){is_file(old) ? MOVE_REMOVE : MOVE_RMDIR, old->path, .stamp = old->stamp});
    }
}

static void plan_folder(struct ledger_entry *entry, const char *folder, struct places *places)
{
    bool differ = false, was_beside = false;
    struct version *first = choose_first(entry, folder, &differ);
    char *path = own_path(entry, folder), *here = from_here(path);
    enum sent sent = !first ? SENT_REMOVAL : differ && is_file(first) ? SENT_SEVERAL : SENT_ONE;
    uint64_t stamp = 0;
    uint32_t holder = table_get_index(&plan.made_up, table_key(path));
    /* A result of this job that has gone beside its own name stays there, as an edited input does. */
    enum at_name at_name =
        holder != NO_INDEX ? AT_EDITED : look_at(entry, path, sent == SENT_ONE ? first : NULL, &stamp);
    struct naming naming = fetch_name(at_name, sent);
    /* The job's own file that stays at an input's name must not pass for the user's edit later. */
    if (at_name == AT_INPUT)
        *stage_list_seen(entry->name) = stamp;
    EACH_VERSION (version, entry)
        was_beside |= version->path && is_in(version, folder) && !text_equal(version->path, path);
    if (sent == SENT_ONE)
        (naming.beside ? plan_beside : plan_result)(entry, first, path, true, places);
    EACH_VERSION (version, entry)
        if (differ && is_file(version) && !version->retired && is_in(version, folder))
            plan_beside(entry, version, path, false, places);
    if (!was_beside && (differ || naming.beside))
        plan.tell(differ ? DETOUR_DIFFERS : DETOUR_EDITED, here);
    if (sent == SENT_SEVERAL && naming.old == OLD_SET_ASIDE)
        put_last((struct move){MOVE_AWAY, .to = path});
    plan_removals(entry, folder, naming.old == OLD_STAYS ? path : "", places);
    free(path);
    free(here);
}

static bool has_arrivals(const struct ledger_entry *entry)
{
    EACH_VERSION (version, entry)
        if (version->arrived)
            return true;
    return false;
}

static void plan_entry(struct ledger_entry *entry)
{
    if (!entry || !has_arrivals(entry))
        return;
    plan_entry(parent_of(entry));
    forget_changed_files(entry);
    tell_contents_apart(entry);
    struct strings done = {0};
    struct places places = {mem_new(entry->count, sizeof *places.paths),
                            mem_new(entry->count, sizeof *places.stamps)};
    EACH_VERSION (version, entry) {
        const char *folder = plan.folders.items[version->writer];
        if (version->arrived && !strings_have(&done, folder)) {
            strings_add(&done, folder);
            plan_folder(entry, folder, &places);
        }
    }
    for (uint32_t i = entry->count; i-- > 0;) {
        struct version *version = &entry->versions[i];
        version->arrived = false;
        if (places.paths[i]) {
            free(version->path);
            version->path = places.paths[i];
            version->stamp = places.stamps[i];
        }
        if (version->retired)
            ledger_forget(entry, i);
    }
    strings_free(&done);
    free(places.paths);
    free(places.stamps);
}

static void add_arrivals(uint32_t node, const struct world *world)
{
    const struct fetch_store *store = plan.store;
    struct buffer *arrivals = &store->senders[node].arrivals;
    uint32_t writer = ledger_writer(plan.ledger, store->job->attempt, node, store->hosts[node].name, world);
    for (struct reader rest = reader_of(arrivals->data, arrivals->size); rest.size;) {
        enum version_kind kind = get_u8(&rest);
        const char *name = get_string(&rest);
        struct attributes attributes = get_attributes(&rest);
        ledger_add(plan.ledger, name,
                   (struct version){kind, writer, .mode = (uint16_t)attributes.mode, .arrived = true,
                                    .time = attributes.time});
    }
    buffer_free(arrivals);
}

static void prepare_folders(void)
{
    const struct fetch_store *store = plan.store;
    for (uint32_t i = 0; i < plan.ledger->writer_count; i++) {
        const struct writer *writer = &plan.ledger->writers[i];
        strings_take(&plan.folders, fetch_folder_of(store->pattern, store->job, writer->host));
        char *here = from_here(plan.folders.items[i]);
        if (writer->attempt == store->job->attempt && store->senders[writer->node].tree &&
            !fetch_folder_make(here, store->job))
            note_problem(here);
        free(here);
    }
    for (uint32_t i = 0; i < plan.ledger->count; i++)
        EACH_VERSION (version, &plan.ledger->entries[i])
            if (version->path &&
                !text_equal(text_base_name(version->path), text_base_name(plan.ledger->entries[i].name)))
                table_set_index(&plan.made_up, table_key(version->path), i);
}

char *fetch_plan(struct fetch_store *store, struct ledger *ledger, const struct world *world,
                 struct buffer *moves, void (*tell)(enum detour, const char *))
{
    plan = (__typeof__(plan)){store, ledger, tell, .moves = moves};
    for (uint32_t node = 0; node < store->node_count; node++)
        if (store->senders[node].whole && store->senders[node].arrivals.size)
            add_arrivals(node, world);
    prepare_folders();
    for (uint32_t i = 0; i < ledger->count && !plan.problem; i++)
        plan_entry(&ledger->entries[i]);
    while (plan.last_count) {
        struct buffer *move = &plan.last_moves[--plan.last_count];
        put_raw(moves, move->data, move->size);
        buffer_free(move);
    }
    free(plan.last_moves);
    free(plan.writable);
    strings_free(&plan.folders);
    table_free(&plan.made_up);
    return plan.problem;
}

static void note_stamp(const struct fetch_store *store, struct version *version)
{
    struct stat status;
    char *here = fetch_folder_join(store->folder.base, version->path);
    bool is_there = file_lstat(here, &status) == 0;
    version->stamp = !is_there ? 0 : is_file(version) ? file_stamp(&status) : moves_directory_stamp(&status);
    free(here);
}

void fetch_plan_note_stamps(const struct fetch_store *store, struct ledger *ledger)
{
    for (uint32_t i = 0; i < ledger->count; i++)
        EACH_VERSION (version, &ledger->entries[i])
            if (is_file(version) ? !version->stamp : version->stamp == OWN_DIRECTORY)
                note_stamp(store, version);
}
