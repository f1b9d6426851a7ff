#include "files/head/share_path.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sysroot.h"
#include "base/table.h"

enum { STEP_FLAGS = O_PATH | O_NOFOLLOW | O_CLOEXEC };

/* Directories are known by their device and inode, which no rename changes. */
enum role {
    ROLE_NONE,
    ROLE_HOME = 1,
    ROLE_FIXED = 2, /* on the way to one of the others. A node that moved it could put another in its place */
    ROLE_READ_ONLY = 4, /* the top of such an export, which may lie in a writable one */
};

static struct {
    const struct exports *exports;
    int *tops; /* for each export: it, or for a file the directory that holds it; -1 until it is needed */
    bool *is_file;
    struct table roles;
} guard;

static unsigned role_of(const struct stat *status)
{
    uint64_t key[] = {status->st_dev, status->st_ino};
    uint32_t role = table_get_index(&guard.roles, reader_of(key, sizeof key));
    return role == NO_INDEX ? ROLE_NONE : role;
}

static void mark(const struct stat *status, enum role role)
{
    uint64_t key[] = {status->st_dev, status->st_ino};
    table_set_index(&guard.roles, reader_of(key, sizeof key), role_of(status) | role);
}

static void fix(const char *path, const struct stat *status, const char *target)
{
    (void)path, (void)target;
    mark(status, ROLE_FIXED);
}

static void add_role(const char *path, enum role role)
{
    struct stat status;
    free(sysroot_resolve("", NULL, path, fix));
    if (file_stat(path, &status) == 0)
        mark(&status, role);
}

void share_paths_start(const struct exports *exports, const char *home)
{
    guard.exports = exports;
    guard.tops = mem_new(exports->count, sizeof *guard.tops);
    guard.is_file = mem_new(exports->count, sizeof *guard.is_file);
    for (uint32_t i = 0; i < exports->count; i++) {
        guard.tops[i] = -1;
        if (exports->items[i].kind == EXPORT_READ_ONLY)
            add_role(exports->items[i].path, ROLE_READ_ONLY);
    }
    if (home)
        add_role(home, ROLE_HOME);
}

static bool open_top(uint32_t index)
{
    const char *path = guard.exports->items[index].path;
    if (guard.tops[index] >= 0 || (guard.tops[index] = file_open(path, STEP_FLAGS | O_DIRECTORY)) >= 0)
        return true;
    guard.is_file[index] = errno == ENOTDIR;
    char *above = text_sibling(path, ".");
    guard.tops[index] = guard.is_file[index] ? file_open(above, STEP_FLAGS | O_DIRECTORY) : -1;
    free(above);
    return guard.tops[index] >= 0;
}

static bool leads_to_an_export(const char *path)
{
    for (uint32_t i = 0; i < guard.exports->count; i++)
        if (sysroot_holds(path, guard.exports->items[i].path))
            return true;
    return false;
}

static bool refuse(int error)
{
    errno = error;
    return false;
}

bool share_is_public(const struct stat *status)
{
    return S_ISLNK(status->st_mode) || status->st_mode & (S_ISDIR(status->st_mode) ? S_IXOTH : S_IROTH);
}

/* What the walk has met so far. */
struct walk {
    bool read_only;
    bool at_top;
};

/* Judges the directory at hand, before `name` is sought in it. */
static bool pass_directory(struct share_place *place, struct walk *walk, const char *name)
{
    struct stat status;
    if (fstat(place->directory, &status) < 0)
        return false;
    /* A writable export may itself lie in a read-only one, or be one too. */
    walk->read_only |= role_of(&status) & ROLE_READ_ONLY && !walk->at_top;
    walk->at_top = false;
    place->hidden |= role_of(&status) & ROLE_HOME && *name == '.';
    return !place->is_public || share_is_public(&status) || refuse(EACCES);
}

static bool is_plain_name(const char *name)
{
    return *name && !text_equal(name, ".") && !text_equal(name, "..");
}

/* Walks the names that end `place->path`, from `names` on. */
static bool walk_names(struct share_place *place, struct walk *walk, char *names)
{
    for (char *end;; names = end + 1) {
        end = strchrnul(names, '/');
        char *name = mem_copy(names, (size_t)(end - names));
        bool good = (is_plain_name(name) || refuse(EINVAL)) && pass_directory(place, walk, name);
        int next = good && *end ? openat(place->directory, name, STEP_FLAGS | O_DIRECTORY) : -1;
        free(name);
        place->name = names;
        if (!good || !*end)
            return good;
        file_close(&place->directory);
        /* An error below a hidden name must not tell what is there. */
        if ((place->directory = next) < 0)
            return place->hidden && refuse(ENOENT);
    }
}

/* Judges the last name. */
static bool may_use(struct share_place *place, struct walk walk, enum share_use use)
{
    struct stat status;
    if (place->hidden)
        return (use <= USE_READ && leads_to_an_export(place->path)) ||
               refuse(use == USE_RENAME ? EACCES : ENOENT);
    bool exists = fstatat(place->directory, place->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    place->may_change = !walk.read_only && !(exists && !walk.at_top && role_of(&status) & ROLE_READ_ONLY);
    if (use >= USE_CHANGE && !place->may_change)
        return refuse(EROFS);
    if (use == USE_RENAME && (walk.at_top || (exists && role_of(&status) & ROLE_FIXED)))
        return refuse(EBUSY);
    return !place->is_public || !exists || share_is_public(&status) || refuse(ENOENT);
}

/* Returns NO_INDEX if the path begins with no export's index. */
static uint32_t export_of(const char *path)
{
    char *number = mem_copy(path, strcspn(path, "/"));
    uint32_t index;
    bool known = guard.exports->count && text_number(number, 0, guard.exports->count - 1, &index);
    free(number);
    return known && guard.exports->items[index].kind != EXPORT_LINK ? index : NO_INDEX;
}

char *share_path_of(int fd, const char *path)
{
    uint32_t index = export_of(path);
    const char *top = index == NO_INDEX ? NULL : guard.exports->items[index].path;
    char *now = file_path_of(fd, ""),
         *found = top && sysroot_holds(top, now) ? text_format("%u%s", index, now + strlen(top)) : NULL;
    free(now);
    return found;
}

bool share_place_find(struct share_place *place, const char *path, enum share_use use)
{
    *place = NO_SHARE_PLACE;
    const char *below = strchrnul(path, '/');
    uint32_t index = export_of(path);
    if (index == NO_INDEX)
        return refuse(ENOENT);
    const struct exported *exported = &guard.exports->items[index];
    place->path = text_format("%s%s", exported->path, below);
    place->is_public = exported->kind == EXPORT_PUBLIC;
    WAITING_FOR(place->path);
    if (!open_top(index) || (place->directory = fcntl(guard.tops[index], F_DUPFD_CLOEXEC, 0)) < 0)
        return false;
    struct walk walk = {.read_only = exported->kind != EXPORT_WRITABLE, .at_top = true};
    place->name = guard.is_file[index] ? text_base_name(exported->path) : ".";
    if (*below && guard.is_file[index])
        return refuse(ENOTDIR);
    if (*below && !walk_names(place, &walk, place->path + strlen(exported->path) + 1))
        return false;
    return may_use(place, walk, use);
}

void share_place_close(struct share_place *place)
{
    int error = errno;
    file_close(&place->directory);
    file_close(&place->file);
    free(place->path);
    place->path = NULL;
    errno = error;
}

int share_place_open(const struct share_place *place, struct stat *status)
{
    WAITING_FOR(place->path);
    int fd = place->file >= 0 ? fcntl(place->file, F_DUPFD_CLOEXEC, 0)
                              : openat(place->directory, place->name, STEP_FLAGS);
    if (fd >= 0 && fstat(fd, status) < 0)
        file_close(&fd);
    return fd;
}

const char *share_name_of(int fd)
{
    static char name[32];
    snprintf(name, sizeof name, "/proc/self/fd/%d", fd);
    return name;
}

int share_reopen(int fd, int flags)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
        return openat(AT_FDCWD, share_name_of(fd), flags | O_CLOEXEC);
    errno = S_ISLNK(status.st_mode) ? ELOOP : ENXIO;
    return -1;
}

bool share_place_lists(const struct share_place *place, const struct stat *directory, const char *name)
{
    if (!is_plain_name(name) || (!place->hidden && !(role_of(directory) & ROLE_HOME && *name == '.')))
        return true;
    char *path = text_format("%s/%s", place->path, name);
    bool leads = leads_to_an_export(path);
    free(path);
    return leads;
}
