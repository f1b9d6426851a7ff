#include "files/head/stage_list.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sysroot.h"
#include "base/table.h"
#include "files/head/private_folder.h"
#include "files/wire/fetch.h"

static struct {
    struct stage_list list;
    struct strings roots, names; /* what the user gave: real paths, and their names there */
    struct table sources;        /* by each name there, its path here */
    /* By each name, the entry's index; by that, the file_stamp of what was sent, in memory that helpers
     * share. */
    struct table indices;
    uint64_t *seen;
    struct strings parents; /* directories that are there only for the sake of a path in them */
    bool dry_run;
    bool behind_link; /* the user has not named these files, so one that cannot be copied costs only a warning
                       */
} staging;

static void add_entry(enum stage_record kind, const char *name, const char *source, const struct stat *status)
{
    *APPEND(staging.list.entries, staging.list.count) =
        (struct staged_entry){kind, text_copy(name), text_copy(source), .attributes = attributes_of(status)};
    staging.list.bytes += kind == STAGE_FILE ? (uint64_t)status->st_size : 0;
}

static void add_directory(const char *name)
{
    add_entry(STAGE_DIRECTORY, name, "", &(struct stat){0});
}

static bool refuse(const char *path, const char *why)
{
    complain(staging.behind_link ? "warning: --stage leaves out %s: %s" : "--stage: cannot copy %s: %s", path,
             why);
    return staging.behind_link;
}

/* A directory with half of a set in it must not be staged like that. */
static bool list_directory(const char *path, struct strings *names)
{
    if (!file_list(path, names))
        return false;
    if (staging.dry_run || !private_folder_finish_abandoned(path, names))
        return true;
    strings_free(names);
    return file_list(path, names);
}

static bool add_tree(const char *path, const char *name)
{
    bool top = text_equal(name, ".");
    struct reader key = table_key(name), known = table_get(&staging.sources, key);
    if (!known.bad && !top) {
        if (!text_equal(known.data, path))
            complain("--stage: %s and %s would both arrive as '%s'", known.data, path, name);
        return text_equal(known.data, path);
    }
    table_set(&staging.sources, key, reader_of(path, strlen(path)));

    struct stat status;
    char target[PATH_MAX] = "";
    if (file_lstat(path, &status) < 0 ||
        (S_ISLNK(status.st_mode) ? file_readlink(path, target, sizeof target - 1) : file_access(path, R_OK)) <
            0)
        return refuse(path, strerror(errno));
    if (S_ISLNK(status.st_mode)) {
        add_entry(STAGE_LINK, name, target, &status);
        staging.list.entries[staging.list.count - 1].link_stamp = file_stamp(&status);
        return true;
    }
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return refuse(path, "it is not a file, a directory or a link");
    add_entry(S_ISDIR(status.st_mode) ? STAGE_DIRECTORY : STAGE_FILE, name, path, &status);
    struct strings inside = {0};
    bool whole = S_ISREG(status.st_mode) || list_directory(path, &inside) || refuse(path, strerror(errno));
    for (uint32_t i = 0; i < inside.count && whole; i++) {
        if (is_private_folder(inside.items[i]) || is_result_folder(inside.items[i]))
            continue;
        char *inner_path = text_format("%s/%s", path, inside.items[i]);
        char *inner_name = top ? text_copy(inside.items[i]) : text_format("%s/%s", name, inside.items[i]);
        whole = add_tree(inner_path, inner_name);
        free(inner_path);
        free(inner_name);
    }
    strings_free(&inside);
    return whole;
}

static void note_root(const char *real, const char *name)
{
    strings_add(&staging.roots, real);
    strings_add(&staging.names, name);
}

/* It arrives under its last name, as with cp -r; so what `.` holds arrives in the directory itself. */
static bool add_root(const char *given)
{
    char *real = file_realpath(given), *trimmed = text_copy(given);
    for (size_t size = strlen(trimmed); size > 1 && trimmed[size - 1] == '/';)
        trimmed[--size] = '\0';
    const char *name = text_base_name(trimmed);
    name = !*name || text_equal(name, "..") ? "." : name;
    bool added = real ? add_tree(real, name) : refuse(given, strerror(errno));
    if (added)
        note_root(real, name);
    free(real);
    free(trimmed);
    return added;
}

char *stage_list_copy_of(const char *path)
{
    char *real = file_realpath(path), *copy = NULL;
    for (uint32_t i = 0; real && i < staging.roots.count && !copy; i++) {
        size_t size = strlen(staging.roots.items[i]);
        if (text_starts(real, staging.roots.items[i]) && (!real[size] || real[size] == '/'))
            copy = text_format("%s%s", staging.names.items[i], real + size);
    }
    free(real);
    return copy;
}

bool stage_list_add_program(struct app *app)
{
    char **program = &app->argv.items[0];
    /* With -wdir a relative path starts there, and means what it says. */
    if (*app->directory || !strchr(*program, '/'))
        return true;
    /* A link in a staged directory is run as that link: Python and busybox go by their names. */
    const char *name = text_base_name(*program);
    char *directory = mem_copy(*program, (size_t)(name - *program)), *parent = stage_list_copy_of(directory);
    char *copy = parent ? text_format("%s/%s", parent, name) : stage_list_copy_of(*program);
    bool good = true;
    if (!copy && **program != '/' && file_access(*program, F_OK) == 0 && (good = add_root(*program)))
        copy = stage_list_copy_of(*program);
    if (copy) {
        free(*program);
        *program = text_format("%s%s", text_starts(copy, "./") ? "" : "./", copy);
    }
    free(copy);
    free(parent);
    free(directory);
    return good;
}

static size_t depth_of(const char *name)
{
    size_t depth = 0;
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        depth++;
    return depth;
}

/* Whether a link leads to the copy of its target as it is. */
static bool leads_to(const struct staged_entry *link, const char *real)
{
    struct strings steps = {0};
    long depth = *link->source == '/' ? -1 : (long)depth_of(link->name);
    strings_split(&steps, link->source, "/");
    for (uint32_t i = 0; i < steps.count && depth >= 0; i++)
        depth += text_equal(steps.items[i], "..") ? -1 : !text_equal(steps.items[i], ".");
    char *name = text_sibling(link->name, link->source), *source = depth < 0 ? NULL : stage_list_source(name);
    char *reached = source ? file_realpath(source) : NULL;
    bool leads = reached && text_equal(reached, real);
    free(reached);
    free(source);
    free(name);
    strings_free(&steps);
    return leads;
}

static void point_at_copy(struct staged_entry *link, const char *copy)
{
    struct buffer target = {0};
    for (size_t depth = depth_of(link->name); depth > 0; depth--)
        put_text(&target, "../");
    put_text(&target, copy + (text_starts(copy, "./") ? 2 : 0));
    free(link->source);
    link->source = buffer_take(&target);
}

/* The link's entry becomes that of its target. */
static bool replace_link(size_t index, const char *real)
{
    struct stage_list *list = &staging.list;
    struct staged_entry link = list->entries[index];
    size_t first_new = list->count;
    table_remove(&staging.sources, table_key(link.name));
    staging.behind_link = true;
    bool added = add_tree(real, link.name);
    staging.behind_link = false;
    if (added && list->count > first_new) {
        list->entries[index] = list->entries[first_new];
        memmove(&list->entries[first_new], &list->entries[first_new + 1],
                (--list->count - first_new) * sizeof *list->entries);
        note_root(real, link.name);
        free(link.name);
        free(link.source);
    }
    return added;
}

/*
 * A link to a staged file is made to lead to its copy. A relative one that leads out of the staged files
 * would dangle, so its target's contents go instead. An absolute one may mean storage that the nodes share,
 * and stays; but under --ship, one to a single file is followed.
 */
static bool mend_link(size_t index, bool ship)
{
    struct staged_entry *link = &staging.list.entries[index];
    struct stat status;
    char *path = stage_list_source(link->name), *real = path ? file_realpath(path) : NULL;
    char *copy = real ? stage_list_copy_of(real) : NULL;
    bool leads_out = real && !copy && file_stat(real, &status) == 0, absolute = *link->source == '/',
         good = true;
    if (copy && !leads_to(link, real))
        point_at_copy(link, copy);
    else if (leads_out && file_access(real, R_OK) == 0 &&
             (S_ISREG(status.st_mode)
                  ? ship || !absolute
                  : S_ISDIR(status.st_mode) && !absolute && !sysroot_holds(real[1] ? real : "", path)))
        good = replace_link(index, real);
    else
        link->needs_target = leads_out && absolute;
    free(copy);
    free(real);
    free(path);
    return good;
}

bool stage_list_add_given(const struct plan *plan)
{
    staging.dry_run = plan->dry_run;
    for (uint32_t i = 0; i < plan->stage.count; i++)
        if (!add_root(plan->stage.items[i]))
            return false;
    for (size_t i = 0; i < staging.list.count; i++)
        if (staging.list.entries[i].kind == STAGE_LINK && !mend_link(i, plan->settings.ship))
            return false;
    return true;
}

/* Makes the directories above the last step, and puts the whole in `name`. False if they are not ours to
 * fill. */
static bool add_parents(const struct strings *steps, struct buffer *name)
{
    for (uint32_t i = 0; i < steps->count; i++) {
        if (text_equal(steps->items[i], "."))
            continue;
        const char *parent = buffer_text(name);
        if (!table_get(&staging.sources, reader_of(parent, name->size)).bad && *parent)
            return false;
        if (*parent && !strings_have(&staging.parents, parent)) {
            strings_add(&staging.parents, parent);
            add_directory(parent);
        }
        put_format(name, "%s%s", name->size ? "/" : "", steps->items[i]);
    }
    return name->size;
}

bool stage_list_add_beside(const char *path)
{
    struct strings steps = {0};
    struct buffer name = {0};
    strings_split(&steps, path, "/");
    char *copy = stage_list_copy_of(path), *real = file_realpath(path);
    bool in_place = !copy && real && !strings_have(&steps, "..") && add_parents(&steps, &name);
    bool added = copy || (in_place ? add_tree(real, buffer_text(&name)) : add_root(path));
    if (added && in_place)
        note_root(real, buffer_text(&name));
    strings_free(&steps);
    buffer_free(&name);
    free(real);
    free(copy);
    return added;
}

void stage_list_add(const char *name, const char *source, const struct stat *status)
{
    if (S_ISDIR(status->st_mode))
        add_directory(name);
    else
        add_entry(S_ISLNK(status->st_mode) ? STAGE_LINK : STAGE_FILE, name, source, status);
}

void stage_list_add_part(const char *name, const char *source, struct range part)
{
    add_entry(STAGE_FILE, name, source, &(struct stat){.st_size = part.count});
    staging.list.entries[staging.list.count - 1].part = part;
}

char *stage_list_source(const char *name)
{
    struct strings steps = {0};
    struct buffer plain = {0};
    strings_split(&steps, name, "/");
    for (uint32_t i = 0; i < steps.count; i++) {
        if (text_equal(steps.items[i], ".."))
            while (plain.size && plain.data[--plain.size] != '/')
                continue;
        else if (!text_equal(steps.items[i], "."))
            put_format(&plain, "%s%s", plain.size ? "/" : "", steps.items[i]);
    }
    struct reader source = table_get(&staging.sources, table_key(plain.size ? buffer_text(&plain) : "."));
    strings_free(&steps);
    buffer_free(&plain);
    return source.bad ? NULL : text_copy(source.data);
}

bool stage_list_close(void)
{
    const struct stage_list *list = &staging.list;
    staging.seen = mmap(NULL, (list->count + 1) * sizeof *staging.seen, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (staging.seen == MAP_FAILED)
        return refuse("the files", strerror(errno));
    for (size_t i = 0; i < list->count; i++) {
        table_set_index(&staging.indices, table_key(list->entries[i].name), (uint32_t)i);
        staging.seen[i] = list->entries[i].link_stamp;
    }
    return true;
}

uint64_t *stage_list_seen(const char *name)
{
    uint32_t index = table_get_index(&staging.indices, table_key(name));
    return index == NO_INDEX ? NULL : &staging.seen[index];
}

const struct stage_list *stage_list(void)
{
    return &staging.list;
}
