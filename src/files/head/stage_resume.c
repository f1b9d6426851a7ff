#include "files/head/stage_resume.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "files/head/fetch_folder.h"
#include "files/head/internal.h"
#include "files/wire/fetch.h"

/* How often something has happened, and to which file first. */
struct tally {
    uint32_t count;
    char *first;
};

static struct {
    struct ledger ledger;
    struct stage_list list;
    char *base;
    uint32_t node_count;
    uint32_t *first_ranks; /* by node; NO_PROC for one without a rank of the first world */
    struct table kinds;    /* by name: the enum stage_record that the list has there */
    struct tally changed, crowded;
} resume;

/* The name with one top directory in the place of another, if it has that. Handed over. */
static char *with_top(const char *name, const char *old, const char *new)
{
    bool below = text_starts(name, old) && strchr("/", name[strlen(old)]);
    return below ? text_format("%s%s", new, name + strlen(old)) : text_copy(name);
}

bool stage_resume_needs(const struct ledger_entry *entry)
{
    if (!entry->count || entry->versions->kind != VERSION_GONE || !ledger_is_common(entry))
        return entry->count;
    char *name = with_top(entry->name, SHIPPED_RESULTS, SHIPPED_ROOT);
    bool is_input = stage_list_seen(name);
    free(name);
    return is_input;
}

static void count(struct tally *tally, const char *path)
{
    if (!tally->count++)
        tally->first = text_copy(path);
}

/* Another host may have removed the directory, or put a file in its place. Returns whether it is one now. */
static bool add_directory_above(const char *name);

static void add(struct staged_entry entry)
{
    if (!add_directory_above(entry.name))
        return;
    table_set_index(&resume.kinds, table_key(entry.name), entry.kind);
    resume.list.bytes += entry.kind == STAGE_FILE ? entry.attributes.size : 0;
    *APPEND(resume.list.entries, resume.list.count) = entry;
}

static bool add_directory_above(const char *name)
{
    const char *slash = strrchr(name, '/');
    if (!slash || text_equal(name, SHIPPED_ROOT))
        return true;
    struct reader above = reader_of(name, (size_t)(slash - name));
    if (table_get_index(&resume.kinds, above) == NO_INDEX)
        add((struct staged_entry){STAGE_DIRECTORY, .name = mem_copy(above.data, above.size)});
    return table_get_index(&resume.kinds, above) == STAGE_DIRECTORY;
}

static const struct version *version_for(const struct ledger_entry *entry, uint32_t node)
{
    uint32_t rank = node < resume.node_count ? resume.first_ranks[node] : NO_PROC;
    return rank == NO_PROC ? NULL : ledger_version_of(&resume.ledger, entry, rank);
}

/* Gives the staged entry the nodes that get this version, or with NULL none. Returns whether there are any.
 */
static bool choose_nodes(struct staged_entry *staged, const struct ledger_entry *entry,
                         const struct version *version)
{
    for (uint32_t node = 0; node < resume.node_count; node++)
        if (version_for(entry, node) == version)
            *APPEND(staged->nodes, staged->range_count) = (struct range){node, 1};
    staged->range_count = ranges_merge(staged->nodes, staged->range_count);
    return staged->range_count;
}

/* A directory goes to all nodes, whatever others had under its name. */
static const struct version *common_version(const struct ledger_entry *entry)
{
    for (uint32_t i = entry->count; i-- > 0;)
        if (entry->versions[i].kind == VERSION_DIRECTORY)
            return &entry->versions[i];
    return ledger_is_common(entry) ? &entry->versions[entry->count - 1] : NULL;
}

static void add_input(struct staged_entry input)
{
    char *name = with_top(input.name, SHIPPED_ROOT, SHIPPED_RESULTS);
    const struct ledger_entry *entry = ledger_find(&resume.ledger, name);
    const struct version *common = entry ? common_version(entry) : NULL;
    bool is_directory = input.kind == STAGE_DIRECTORY;
    if (!entry || (common ? is_directory && common->kind == VERSION_DIRECTORY
                          : !is_directory && choose_nodes(&input, entry, NULL)))
        add(input);
    free(name);
}

static void add_version(const struct ledger_entry *entry, const struct version *version, bool common)
{
    static const enum stage_record kinds[] = {
        [VERSION_DIRECTORY] = STAGE_DIRECTORY, [VERSION_LINK] = STAGE_LINK, [VERSION_FILE] = STAGE_FILE};
    struct staged_entry staged = {kinds[version->kind], .attributes = {version->mode, 0, version->time},
                                  .is_result = true};
    if (version->kind == VERSION_GONE || (!common && !choose_nodes(&staged, entry, version)))
        return;
    struct stat status = {0};
    char target[PATH_MAX] = "";
    staged.name = with_top(entry->name, SHIPPED_RESULTS, SHIPPED_ROOT);
    staged.source = fetch_folder_join(resume.base, version->path);
    bool is_there = staged.kind == STAGE_DIRECTORY || file_lstat(staged.source, &status) == 0;
    if (staged.kind != STAGE_DIRECTORY && file_stamp(&status) != version->stamp)
        count(&resume.changed, staged.source);
    if (staged.kind == STAGE_LINK) {
        is_there = file_readlink(staged.source, target, sizeof target - 1) > 0;
        free(staged.source);
        staged.source = text_copy(target);
    }
    staged.attributes.size = (uint64_t)status.st_size;
    if (is_there)
        add(staged);
}

static void note_if_crowded(const struct ledger_entry *entry)
{
    const struct world *world = files_head.world;
    for (uint32_t rank = 0; rank < world->size; rank++) {
        const struct version *own = ledger_version_of(&resume.ledger, entry, rank),
                             *given = version_for(entry, world->nodes[rank]);
        if (own && own->contents && (!given || given->contents != own->contents)) {
            count(&resume.crowded, entry->name);
            return;
        }
    }
}

static void add_result(const struct ledger_entry *entry)
{
    const struct version *common = common_version(entry);
    if (common) {
        add_version(entry, common, true);
        return;
    }
    for (uint32_t i = 0; i < entry->count; i++)
        add_version(entry, &entry->versions[i], false);
    note_if_crowded(entry);
}

static void warn_of(struct tally tally, const char *before, const char *after, void (*warn)(const char *))
{
    char *text = tally.count ? text_format("%s%s%s%s", before, tally.first,
                                           tally.count > 1 ? " and other files" : "", after)
                             : NULL;
    if (text)
        warn(text);
    free(text);
}

struct stage_list stage_resume(const struct stage_list *inputs, void (*warn)(const char *))
{
    const struct world *world = files_head.world;
    resume.ledger = get_ledger(files_ledger());
    if (!resume.ledger.count)
        return *inputs;
    resume.base = fetch_folder_base(files_head.plan->fetch, &files_head.attempt->job);
    resume.node_count = files_head.plan->host_count + 1;
    resume.first_ranks = memset(mem_new(resume.node_count, sizeof *resume.first_ranks), 0xff,
                                resume.node_count * sizeof *resume.first_ranks);
    for (uint32_t rank = world->size; rank-- > 0;)
        resume.first_ranks[world->nodes[rank]] = rank;
    for (size_t i = 0; i < inputs->count; i++)
        add_input(inputs->entries[i]);
    for (uint32_t i = 0; i < resume.ledger.count; i++)
        add_result(&resume.ledger.entries[i]);
    warn_of(resume.changed, "something else has changed or removed ",
            " since the last fetch; the ranks get what is there now", warn);
    warn_of(resume.crowded, "a host now runs ranks that had different versions of ",
            "; it gets those of its first rank, and --wait-for-hosts avoids that", warn);
    return resume.list;
}
