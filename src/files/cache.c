#include "files/cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"

/* Another format gets another folder. */
#define FORMAT "/mpilite/v2"
#define OLD_FORMAT "/mpilite/v1"

enum { WEEK = 7 * 24 * 3600 };

static char *base_path(void)
{
    const char *chosen = text_variable("XDG_CACHE_HOME"), *home = text_variable("HOME");
    return chosen && *chosen == '/' ? text_copy(chosen)
           : home && *home == '/'   ? text_format("%s/.cache", home)
                                    : text_copy("");
}

/* Handed over. */
static char *below_base(const char *rest)
{
    char *base = base_path(), *path = text_format("%s%s", base, rest);
    free(base);
    return path;
}

char *cache_path(const char *name)
{
    char *folder = below_base(FORMAT), *path = text_format("%s%s%s", folder, *name ? "/" : "", name);
    free(folder);
    return path;
}

static int open_directory(const char *path, int flags)
{
    return file_open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | flags);
}

/* Whoever can replace a directory on the way chooses the code that the job runs. */
static const char *check_directory(const char *path, bool own, bool make)
{
    WAITING_FOR(path);
    struct stat status;
    int made = make && file_mkdir(path, 0700) < 0 && errno != EEXIST ? errno : 0;
    int fd = open_directory(path, own ? O_NOFOLLOW : 0);
    const char *why = NULL;
    if (fd < 0 || fstat(fd, &status) < 0)
        why = strerror(made ? made : errno);
    else if (own ? status.st_uid != geteuid() || status.st_mode & 077
                 : (status.st_uid && status.st_uid != geteuid()) ||
                       (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
        why = "other users have access to it";
    /* Reading it would be no faster than sending the files, and a server that hangs would cost the job. */
    else if (make && file_may_hang(fd, path))
        why = "it is not on a local disk";
    file_close(&fd);
    return why;
}

static char *check(const char *format, bool make)
{
    const char *const levels[] = {"", "/mpilite", format};
    char *reason = NULL;
    for (size_t i = 0; i < COUNT(levels) && !reason; i++) {
        char *path = below_base(levels[i]);
        const char *why = *path ? check_directory(path, i > 0, make) : "HOME is not set";
        reason = why ? text_format("%s%s%s", path, *path ? ": " : "", why) : NULL;
        free(path);
    }
    return reason;
}

char *cache_make(void)
{
    return check(FORMAT, true);
}

/* A job of mpilite 0.2.0 runs from a folder in trees/, which it locks, and whose time of access it sets. */
static bool is_used_since(const char *old_cache, time_t since)
{
    struct strings names = {0};
    char *trees = text_format("%s/trees", old_cache);
    bool used = false;
    file_list(trees, &names);
    for (uint32_t i = 0; i < names.count && !used; i++) {
        struct stat status;
        char *path = text_format("%s/%s", trees, names.items[i]);
        int tree = open_directory(path, O_NOFOLLOW);
        used = tree >= 0 &&
               (flock(tree, LOCK_EX | LOCK_NB) < 0 || (fstat(tree, &status) == 0 && status.st_atime > since));
        file_close(&tree);
        free(path);
    }
    strings_free(&names);
    free(trees);
    return used;
}

static void remove_old_cache(void)
{
    char *path = below_base(OLD_FORMAT);
    if (file_access(path, F_OK) == 0 && !is_used_since(path, time(NULL) - WEEK))
        free(file_remove_tree(path));
    free(path);
}

struct item {
    char *path;
    uint64_t bytes;
    int64_t used_at;
};

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    return (a->used_at > b->used_at) - (a->used_at < b->used_at);
}

void cache_trim(uint64_t limit)
{
    struct strings names = {0};
    struct statvfs mount;
    char *top = cache_path("");
    uint64_t bytes = 0, allocated = 0;
    remove_old_cache();
    file_list(top, &names);
    struct item *items = mem_new(names.count + 1, sizeof *items);
    for (uint32_t i = 0; i < names.count; i++) {
        struct stat status = {0};
        items[i].path = text_format("%s/%s", top, names.items[i]);
        file_lstat(items[i].path, &status);
        items[i].used_at = (int64_t)status.st_ctim.tv_sec * 1000000000 + status.st_ctim.tv_nsec;
        bytes += items[i].bytes = (uint64_t)GREATER(status.st_size, status.st_blocks * 512);
        allocated += (uint64_t)status.st_blocks * 512;
    }
    if (file_statvfs(top, &mount) == 0 && mount.f_blocks)
        limit = LESSER(limit, (allocated + (uint64_t)mount.f_bavail * mount.f_frsize) / 2);
    qsort(items, names.count, sizeof *items, compare_items);
    for (uint32_t i = 0; i < names.count; i++) {
        if (bytes > limit && file_unlink(items[i].path) == 0)
            bytes -= items[i].bytes;
        free(items[i].path);
    }
    strings_free(&names);
    free(items);
    free(top);
}

static char *empty(const char *format, bool only_tell, void (*tell)(const char *, bool))
{
    char *top = below_base(format), *reason = check(format, false), *problem = NULL;
    bool in_use = !reason && is_used_since(top, time(NULL) + WEEK);
    if (reason && file_access(top, F_OK) == 0)
        problem = text_format("cannot empty the cache: %s", reason);
    else if (!reason && !in_use && !only_tell)
        problem = file_remove_tree(top);
    if (!reason && !problem)
        tell(top, in_use);
    free(reason);
    free(top);
    return problem;
}

char *cache_empty(bool only_tell, void (*tell)(const char *, bool))
{
    char *problem = empty(OLD_FORMAT, only_tell, tell), *above = below_base("/mpilite");
    problem = problem ? problem : empty(FORMAT, only_tell, tell);
    if (!only_tell && !problem)
        file_rmdir(above);
    free(above);
    return problem;
}
