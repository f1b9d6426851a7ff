#include "files/head/ship_files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sysroot.h"
#include "base/table.h"
#include "files/head/stage_list.h"

static struct {
    const char *sysroot;
    struct table listed; /* by real path, its mode */
} shipping;

void ship_files_begin(const char *sysroot)
{
    shipping.sysroot = sysroot;
    stage_list_add(SHIPPED_ROOT, "/", &(struct stat){.st_mode = S_IFDIR});
}

static void list_step(const char *path, const struct stat *status, const char *target)
{
    if (table_get_index(&shipping.listed, table_key(path)) != NO_INDEX)
        return;
    table_set_index(&shipping.listed, table_key(path), status->st_mode);
    /* An absolute link would lead to the node's own file, so it becomes a relative one. */
    struct buffer source = {0};
    for (const char *slash = path; target && *target == '/' && (slash = strchr(slash + 1, '/'));)
        put_text(&source, "../");
    put_text(&source, !target ? path : *target == '/' ? "." : "");
    put_text(&source, target ? target : "");
    char *name = text_format(SHIPPED_ROOT "%s", path);
    if (target || S_ISREG(status->st_mode) || S_ISDIR(status->st_mode))
        stage_list_add(name, buffer_text(&source), status);
    free(name);
    buffer_free(&source);
}

char *ship_file(const char *from, const char *path)
{
    return sysroot_resolve(shipping.sysroot, from, path, list_step);
}

bool ship_file_is_listed(const char *directory, const char *name)
{
    char *path = text_format("%s/%s", directory[1] ? directory : "", name);
    bool listed = table_get_index(&shipping.listed, table_key(path)) != NO_INDEX;
    free(path);
    return listed;
}

struct tree_walk {
    struct table entered; /* the directories so far, since links may form a cycle */
    struct strings *files;
    bool (*is_needless)(const char *name); /* or NULL */
};

static char *ship_below(struct tree_walk *walk, const char *from, const char *name)
{
    char *path = from ? text_format("%s/%s", from, name) : text_copy(name), *error = NULL;
    if (walk->is_needless && ((from && walk->is_needless(name)) || file_access(path, R_OK) < 0)) {
        free(path);
        return NULL;
    }
    char *real = ship_file(from, name);
    /* A link that leads nowhere does no harm in a directory. */
    if (!real && from && errno == ENOENT) {
        free(path);
        return NULL;
    }
    mode_t mode = real ? table_get_index(&shipping.listed, table_key(real)) : 0;
    struct strings inside = {0};
    if (!real || (!walk->is_needless && file_access(real, R_OK) < 0) ||
        (S_ISDIR(mode) && !file_list(real, &inside)))
        error = text_format("cannot copy %s: %s", path, strerror(errno));
    else if (S_ISREG(mode))
        strings_add(walk->files, path);
    else if (!S_ISDIR(mode) && !walk->is_needless)
        error = text_format("cannot copy %s: it is not a file, a directory or a link", path);
    if (inside.count && !error && table_get_index(&walk->entered, table_key(real)) == NO_INDEX) {
        table_set_index(&walk->entered, table_key(real), 0);
        for (uint32_t i = 0; i < inside.count && !error; i++)
            error = ship_below(walk, real, inside.items[i]);
    }
    strings_free(&inside);
    free(path);
    free(real);
    return error;
}

static char *walk_tree(struct tree_walk walk, const char *path)
{
    char *error = ship_below(&walk, NULL, path);
    table_free(&walk.entered);
    return error;
}

char *ship_tree(const char *path, struct strings *files)
{
    return walk_tree((struct tree_walk){.files = files}, path);
}

void ship_tree_without(const char *path, bool (*is_needless)(const char *), struct strings *files)
{
    free(walk_tree((struct tree_walk){.files = files, .is_needless = is_needless}, path));
}
