#include "files/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/spawn.h"

/* Another format gets another folder. */
#define FORMAT "v1"

enum {
    MOST_IDLE_TREES = 8,   /* each makes a trim slower, and one is soon built again from the files */
    OLD_SECONDS = 1 << 30, /* stamps and seals are times before 2004, so that any write changes them */
};

static char *base_path(void)
{
    const char *chosen = text_variable("XDG_CACHE_HOME"), *home = text_variable("HOME");
    return chosen && *chosen == '/' ? text_copy(chosen)
           : home && *home == '/'   ? text_format("%s/.cache", home)
                                    : text_copy("");
}

char *cache_path(const char *folder, const char *name)
{
    char *base = base_path(), *path = text_format("%s/mpilite/" FORMAT "%s%s", base, folder, name);
    free(base);
    return path;
}

static int open_directory(int parent, const char *path)
{
    return openat(parent, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Whoever can replace a directory on the way chooses the code that the job runs. */
static const char *check_directory(const char *path, bool own, bool make)
{
    WAITING_FOR(path);
    struct stat status;
    struct statvfs mount;
    int made = make && file_mkdir(path, 0700) < 0 && errno != EEXIST ? errno : 0;
    int fd = own ? open_directory(AT_FDCWD, path) : file_open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const char *why = NULL;
    if (fd < 0 || fstat(fd, &status) < 0 || fstatvfs(fd, &mount) < 0)
        why = strerror(made ? made : errno);
    else if (own ? status.st_uid != geteuid() || status.st_mode & 077
                 : (status.st_uid && status.st_uid != geteuid()) ||
                       (status.st_mode & (S_IWOTH | S_ISVTX)) == S_IWOTH)
        why = "other users have access to it";
    else if (make && mount.f_flag & ST_NOEXEC)
        why = "it is mounted noexec";
    /* Other nodes may not see our locks there, and would take a tree in use for an idle one. */
    else if (make && file_may_hang(fd, path))
        why = "it is not on a local disk";
    file_close(&fd);
    return why;
}

char *cache_check(bool make)
{
    static const char *const levels[] = {"", "/mpilite", "/mpilite/" FORMAT, "/mpilite/" FORMAT "/files",
                                         "/mpilite/" FORMAT "/trees"};
    char *base = base_path(), *reason = *base ? NULL : text_copy("HOME is not set");
    for (size_t i = 0; i < (make ? COUNT(levels) : 3) && !reason; i++) {
        char *path = text_format("%s%s", base, levels[i]);
        const char *why = check_directory(path, i > 0, make);
        reason = why ? text_format("%s: %s", path, why) : NULL;
        free(path);
    }
    free(base);
    return reason;
}

time_t cache_stamp(void)
{
    static time_t stamp;
    if (stamp)
        return stamp;
    /* If boots cannot be told apart, each launch counts as one. */
    struct buffer boot = {0};
    if (!file_read(PROC_BOOT_ID, &boot, 64))
        random_hex(buffer_room(&boot, 17), 16);
    stamp = (time_t)(text_hash(boot.data, GREATER(boot.size, 16)) % OLD_SECONDS) + 1;
    buffer_free(&boot);
    return stamp;
}

struct census {
    uint64_t fingerprint;
    uint64_t bytes, allocated; /* a file's are shared among its names */
    bool unsound;
};

static void count_entry(struct census *census, const struct stat *status)
{
    uint64_t allocated = (uint64_t)status->st_blocks * 512;
    uint64_t names = S_ISDIR(status->st_mode) ? 1 : GREATER(status->st_nlink, 1);
    census->bytes += GREATER((uint64_t)status->st_size, allocated) / names;
    census->allocated += allocated / names;
}

/* This is all that a warm launch does for each file: one stat. */
static void walk(struct census *census, int parent, const char *name)
{
    struct stat status = {0};
    census->unsound |= fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
                       (S_ISREG(status.st_mode) && status.st_mtime != cache_stamp());
    uint64_t facts[] = {status.st_ino, status.st_mode, (uint64_t)status.st_size, (uint64_t)status.st_mtime,
                        (uint64_t)status.st_mtim.tv_nsec};
    struct digest digest = {0};
    digest_add(&digest, facts, sizeof facts);
    digest_add(&digest, name, strlen(name));
    census->fingerprint += digest_end(digest).high;
    count_entry(census, &status);
    if (!S_ISDIR(status.st_mode))
        return;
    int fd = open_directory(parent, name);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        census->unsound = true;
        file_close(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(stream));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            walk(census, fd, entry->d_name);
    closedir(stream);
}

/* Returns the seal that fits the tree as it is, or 0 if none may. */
static time_t walk_tree(struct census *census, int tree)
{
    census->fingerprint = (uint64_t)cache_stamp();
    census->unsound = false;
    walk(census, tree, "root");
    return census->unsound ? 0 : (time_t)(census->fingerprint % OLD_SECONDS) + 1;
}

bool cache_seal_tree(const char *path, int tree, bool only_check)
{
    WAITING_FOR(path);
    struct stat status;
    time_t seal = walk_tree(&(struct census){0}, tree);
    return seal && (!only_check || (fstat(tree, &status) == 0 && status.st_mtime == seal)) &&
           futimens(tree, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {seal, 0}}) == 0;
}

int cache_lock_tree(const char *path, int how)
{
    WAITING_FOR(path);
    struct stat status;
    int tree = open_directory(AT_FDCWD, path);
    if (tree >= 0 && (flock(tree, how | LOCK_NB) < 0 || fstat(tree, &status) < 0 || !status.st_nlink))
        file_close(&tree);
    return tree;
}

/* All that the cache holds. */
struct survey {
    struct census census;
    struct item {
        char *path;
        uint64_t bytes;
        int64_t used_at; /* nanoseconds; SPOILT for a tree that no job can use */
        bool tree, held; /* a job holds a tree, and a tree holds its files */
    } * items;
    size_t count, idle_trees;
};

#define SPOILT INT64_MIN

static void survey_item(struct survey *survey, char *path, bool tree)
{
    WAITING_FOR(path);
    struct stat status;
    if (file_lstat(path, &status) < 0) {
        free(path);
        return;
    }
    struct item *item = APPEND(survey->items, survey->count);
    uint64_t before = survey->census.bytes;
    count_entry(&survey->census, &status);
    *item = (struct item){path, survey->census.bytes - before,
                          (int64_t)status.st_atime * 1000000000 + status.st_atim.tv_nsec,
                          tree && S_ISDIR(status.st_mode), S_ISREG(status.st_mode) && status.st_nlink > 1};
    int fd = item->tree ? open_directory(AT_FDCWD, path) : -1;
    if (fd < 0)
        return;
    /* The lock is given up at once, for it keeps a starting job from the tree. */
    item->held = flock(fd, LOCK_EX | LOCK_NB) < 0;
    flock(fd, LOCK_UN);
    survey->idle_trees += !item->held;
    if (walk_tree(&survey->census, fd) != status.st_mtime)
        item->used_at = SPOILT;
    close(fd);
}

static int compare_items(const void *left, const void *right)
{
    const struct item *a = left, *b = right;
    return (a->used_at > b->used_at) - (a->used_at < b->used_at);
}

static void survey_free(struct survey *survey)
{
    while (survey->count)
        free(survey->items[--survey->count].path);
    free(survey->items);
    *survey = (struct survey){0};
}

/* Replaces the last survey. The items are sorted by their last use. */
static void survey_take(struct survey *survey)
{
    static const char *const folders[] = {"/files/", "/trees/"};
    survey_free(survey);
    for (size_t f = 0; f < COUNT(folders); f++) {
        struct strings names = {0};
        char *folder = cache_path(folders[f], "");
        file_list(folder, &names);
        for (uint32_t i = 0; i < names.count; i++)
            survey_item(survey, cache_path(folders[f], names.items[i]), f == 1);
        strings_free(&names);
        free(folder);
    }
    if (survey->count)
        qsort(survey->items, survey->count, sizeof *survey->items, compare_items);
}

/* Keeps the first problem in `*problem`. */
static bool remove_item(const struct item *item, char **problem)
{
    WAITING_FOR(item->path);
    int lock = item->tree ? cache_lock_tree(item->path, LOCK_EX) : -1;
    if (item->tree && lock < 0)
        return false;
    char *stays = file_remove_tree(item->path);
    bool removed = !stays;
    file_close(&lock);
    if (*problem)
        free(stays);
    else
        *problem = stays;
    return removed;
}

/* Returns whether it has removed a tree, which frees files and so calls for a new survey. */
static bool evict(struct survey *survey, uint64_t limit, char **problem)
{
    for (const struct item *item = survey->items; item < survey->items + survey->count; item++) {
        bool unwanted = survey->census.bytes > limit ||
                        (item->tree && (item->used_at == SPOILT || survey->idle_trees > MOST_IDLE_TREES));
        if (item->held || !unwanted || !remove_item(item, problem))
            continue;
        if (item->tree)
            return true;
        survey->census.bytes -= item->bytes;
    }
    return false;
}

bool cache_trim(uint64_t limit, uint64_t needed)
{
    struct survey survey = {0};
    struct statvfs mount;
    char *top = cache_path("", ""), *note = cache_path("/size", ""), *problem = NULL;
    survey_take(&survey);
    if (file_statvfs(top, &mount) == 0 && mount.f_blocks)
        limit = LESSER(limit, (survey.census.allocated + (uint64_t)mount.f_bavail * mount.f_frsize) / 2);
    while (needed <= limit && evict(&survey, limit, &problem))
        survey_take(&survey);
    bool fits = survey.census.bytes <= limit;
    char *size = text_format("%llu", (unsigned long long)survey.census.bytes >> 10);
    file_unlink(note);
    /* Without the note, the next launch trims too. */
    file_symlink(size, note);
    survey_free(&survey);
    free(size);
    free(problem);
    free(note);
    free(top);
    return fits;
}

bool cache_exceeds(uint64_t limit)
{
    char size[24] = "", *note = cache_path("/size", "");
    uint32_t kib;
    bool within = file_readlink(note, size, sizeof size - 1) > 0 && text_number(size, 0, UINT32_MAX, &kib) &&
                  kib <= limit >> 10;
    free(note);
    return !within;
}

static void remove_folders(void)
{
    static const char *const names[] = {"/size", "/files", "/trees", ""};
    for (size_t i = 0; i < COUNT(names); i++) {
        char *path = cache_path(names[i], "");
        (i ? file_rmdir : file_unlink)(path);
        if (!*names[i]) {
            *strrchr(path, '/') = '\0';
            file_rmdir(path);
        }
        free(path);
    }
}

char *cache_empty(bool only_tell, void (*tell)(const char *, bool))
{
    struct survey survey = {0};
    char *top = cache_path("", ""), *reason = cache_check(false), *problem = NULL;
    if (!reason)
        survey_take(&survey);
    else if (file_access(top, F_OK) == 0)
        problem = text_format("cannot empty the cache: %s", reason);
    bool found = false, in_use = false;
    for (size_t i = 0; i < survey.count; i++) {
        found |= !survey.items[i].held;
        if (survey.items[i].held && survey.items[i].tree) {
            in_use = true;
            tell(survey.items[i].path, true);
        }
    }
    while (!only_tell && evict(&survey, 0, &problem))
        survey_take(&survey);
    if (!only_tell && !reason && !in_use)
        remove_folders();
    if (found && !problem)
        tell(top, false);
    survey_free(&survey);
    free(reason);
    free(top);
    return problem;
}
