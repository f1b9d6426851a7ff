#include "common/scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "common/launch.h"

#define LEFTOVER_LIST "litter"
/*
 * A link to the name of the host that made the directory. A shared file system may not show one host the
 * locks of another.
 */
#define HOST_LINK "host"

static struct {
    bool known;                         /* this process has a record: it is an agent or a keeper */
    char paths[SCRATCH_USES][PATH_MAX]; /* "" for none */
    char *chosen;                       /* by --tmpdir, or NULL */
    struct strings leftovers, avoided;
    bool may_hang; /* the library's directory */
    int watched; /* the lock on the library's directory, if that is in a /dev/shm that cannot hang; else 0 */
    void (*send_leftover)(const char *path); /* in the agent */
} scratch;

/* Shared memory for the library; a disk for staged files. */
static const char *const places[][6] = {
    [SCRATCH_LIBRARY] = {"/dev/shm", "TMPDIR", "/tmp", "/var/tmp"},
    [SCRATCH_STAGE] = {"TMPDIR", "/tmp", "/var/tmp", "HOME", "/dev/shm"},
};

void scratch_choose(const struct job *job)
{
    if (scratch.chosen || !job->settings.tmpdir || !*job->settings.tmpdir)
        return;
    scratch.chosen = text_copy(job->settings.tmpdir);
    launch_expand_home(&scratch.chosen);
}

bool scratch_is_chosen(void)
{
    return scratch.chosen || text_variable("TMPDIR");
}

static struct strings directories(enum scratch_use use)
{
    struct strings found = {0};
    if (use == SCRATCH_STAGE && scratch.chosen)
        strings_add(&found, scratch.chosen);
    for (const char *const *place = places[use]; *place; place++) {
        const char *path = **place == '/' ? *place : getenv(*place);
        if (path && *path == '/' && !strings_have(&found, path))
            strings_add(&found, path);
    }
    return found;
}

static char *path_in(const char *directory, const struct job *job, uint32_t node, enum scratch_use use)
{
    return text_format("%s/" SCRATCH_PREFIX "%s-%u-%u%s", directory, job->id, job->attempt, node,
                       use == SCRATCH_STAGE ? SCRATCH_STAGE_SUFFIX : "");
}

static int open_directory(const char *path)
{
    return file_open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Returns the lock, which stays open, or -1. */
static int claim(const char *path)
{
    WAITING_FOR(path);
    if (file_mkdir(path, 0700) < 0)
        return -1;
    /* The lock lasts as long as the keeper. The list comes after it, so an unlocked list means a dead job. */
    int lock = open_directory(path);
    flock(lock, LOCK_EX);
    struct utsname system;
    bool named = uname(&system) == 0 && symlinkat(system.nodename, lock, HOST_LINK) == 0;
    /* The list is not kept open: even a killed process waits for the server when it closes a file. */
    int list = named ? openat(lock, LEFTOVER_LIST, O_WRONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (list < 0) {
        unlinkat(lock, HOST_LINK, 0);
        file_close(&lock);
        file_rmdir(path);
        return -1;
    }
    close(list);
    return lock;
}

bool scratch_adopt(const char *path)
{
    WAITING_FOR(path);
    int lock = open_directory(path);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) < 0)
        file_close(&lock);
    return lock >= 0;
}

void scratch_moved(enum scratch_use use, const char *path)
{
    scratch.known = true;
    snprintf(scratch.paths[use], sizeof scratch.paths[use], "%s", path);
}

const char *scratch_make(const struct job *job, uint32_t node, enum scratch_use use, const char *preferred,
                         void (*tell)(enum scratch_use, const char *))
{
    struct strings tries = {0}, usual = directories(use);
    const char *chosen = use == SCRATCH_STAGE ? scratch.chosen : NULL;
    const char *first = chosen ? chosen : preferred;
    if (first)
        strings_add(&tries, first);
    if (!chosen)
        strings_add_all(&tries, &usual);
    strings_free(&usual);
    scratch_moved(use, "");
    for (uint32_t i = 0; i < tries.count && !*scratch.paths[use]; i++) {
        char *path = path_in(tries.items[i], job, node, use);
        if (use != SCRATCH_LIBRARY || i > 0)
            tell(use, path);
        struct statvfs mount;
        bool noexec =
            use == SCRATCH_STAGE && file_statvfs(tries.items[i], &mount) == 0 && mount.f_flag & ST_NOEXEC;
        int lock = noexec ? -1 : claim(path);
        if (lock >= 0)
            scratch_moved(use, path);
        if (lock >= 0 && use == SCRATCH_LIBRARY) {
            scratch.may_hang = file_may_hang(lock, path);
            scratch.watched = i == 0 && !scratch.may_hang ? lock : 0;
        }
        free(path);
    }
    if (!*scratch.paths[use])
        tell(use, "");
    strings_free(&tries);
    return scratch.paths[use];
}

void scratch_restore(void)
{
    /*
     * This asks the descriptor and not the path: while the keeper waits for a server, it passes on no
     * signal.
     */
    struct stat status;
    if (!scratch.watched || fstat(scratch.watched, &status) < 0 || status.st_nlink)
        return;
    int lock = claim(scratch.paths[SCRATCH_LIBRARY]);
    if (lock >= 0) {
        close(scratch.watched);
        scratch.watched = lock;
    }
}

void scratch_leave_to_keeper(void (*send_leftover)(const char *))
{
    scratch.send_leftover = send_leftover;
}

const char *scratch_path(const struct job *job, uint32_t node)
{
    if (!scratch.known) {
        char *expected = path_in(places[SCRATCH_LIBRARY][0], job, node, SCRATCH_LIBRARY);
        scratch_moved(SCRATCH_LIBRARY, expected);
        free(expected);
    }
    return scratch.paths[SCRATCH_LIBRARY];
}

void scratch_add_leftover(const char *path)
{
    /*
     * The list on disk is only for --clean, for there may be no room for it. It is not written on a file
     * server, since a keeper that waits for one passes on no signal.
     */
    strings_add(&scratch.leftovers, path);
    if (scratch.send_leftover) {
        scratch.send_leftover(path);
    } else if (*scratch.paths[SCRATCH_LIBRARY] && !scratch.may_hang) {
        char *name = text_format("%s/" LEFTOVER_LIST, scratch.paths[SCRATCH_LIBRARY]);
        WAITING_FOR(name);
        int list = file_open(name, O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC);
        file_write(list, path, strlen(path) + 1);
        file_close(&list);
        free(name);
    }
}

void scratch_note_leftover(const char *path)
{
    if (!strings_have(&scratch.leftovers, path))
        strings_add(&scratch.leftovers, path);
}

static bool is_within(const char *path, const char *directory)
{
    return text_starts(path, directory) && strchr("/", path[strlen(directory)]);
}

void scratch_avoid(const char *path)
{
    strings_add(&scratch.avoided, path);
}

bool scratch_is_avoided(const char *path)
{
    for (uint32_t i = 0; i < scratch.avoided.count; i++)
        if (is_within(path, scratch.avoided.items[i]) || is_within(scratch.avoided.items[i], path))
            return true;
    return false;
}

/* The file's type, or 0 if it is not there or not this user's. */
static mode_t type_if_mine(const char *path)
{
    struct stat status;
    if (scratch_is_avoided(path))
        return 0;
    return file_lstat(path, &status) == 0 && status.st_uid == geteuid() ? status.st_mode & S_IFMT : 0;
}

struct strings scratch_leftover_files(const char *path)
{
    struct strings files = {0};
    struct buffer list = {0};
    char *name = text_format("%s/" LEFTOVER_LIST, path);
    if (type_if_mine(name) == S_IFREG)
        file_read(name, &list, 16 << 20);
    const char *start = buffer_text(&list);
    for (const char *at = start; at < start + list.size; at += strlen(at) + 1)
        if (type_if_mine(at) == S_IFREG && !strings_have(&files, at))
            strings_add(&files, at);
    buffer_free(&list);
    free(name);
    return files;
}

const char *scratch_for_staging(void)
{
    return scratch.paths[SCRATCH_STAGE];
}

/* The prefix, a job id, and a dash before a number: nothing that a user would name a directory. */
static bool has_scratch_name(const char *name)
{
    if (!text_starts(name, SCRATCH_PREFIX))
        return false;
    const char *id = name + strlen(SCRATCH_PREFIX);
    return strspn(id, "0123456789abcdef") == JOB_ID_SIZE && id[JOB_ID_SIZE] == '-' &&
           strspn(id + JOB_ID_SIZE + 1, "0123456789") > 0;
}

bool scratch_add_alias(const char *path)
{
    struct stat status;
    if (!has_scratch_name(text_base_name(path)) || !*scratch.paths[SCRATCH_STAGE])
        return true;
    if (file_symlink(scratch.paths[SCRATCH_STAGE], path) == 0)
        scratch_note_leftover(path);
    return file_lstat(path, &status) < 0 || status.st_uid == geteuid();
}

char *scratch_staged_in(const char *path)
{
    return text_format("%s/" SCRATCH_WORK, path);
}

/* An error other than ENOENT leaves it open whether there are results, so they count as there. */
static bool may_exist(const char *directory, const char *name)
{
    struct stat status;
    char *path = text_format("%s/%s", directory, name);
    bool found = file_lstat(path, &status) == 0 || errno != ENOENT;
    free(path);
    return found;
}

char *scratch_results_in(const char *path)
{
    bool held = strstr(text_base_name(path), SCRATCH_STAGE_SUFFIX) && may_exist(path, SCRATCH_RESULTS) &&
                may_exist(path, SCRATCH_WORK);
    return held ? scratch_staged_in(path) : NULL;
}

/* Removes each path, and returns the first problem. Frees the list. */
static char *remove_trees(struct strings *paths)
{
    char *problem = NULL;
    for (uint32_t i = 0; i < paths->count; i++) {
        char *next = file_remove_tree(paths->items[i]);
        free(problem ? next : NULL);
        problem = problem ? problem : next;
    }
    strings_free(paths);
    return problem;
}

/*
 * Adds the directory; or, if it holds results, what lies beside them. The list of leftover files goes last,
 * so that --clean knows a directory whose removal was cut short for a dead job's.
 */
static void add_removable(struct strings *paths, const char *directory)
{
    struct strings names = {0}, kept = {0};
    char *results = scratch_results_in(directory);
    /* For a mount point rmdir gives EBUSY, and that must not be entered. */
    if (results || (file_rmdir(directory) < 0 && errno != EBUSY))
        file_list(directory, &names);
    strings_split(&kept,
                  results ? SCRATCH_WORK " " SCRATCH_RESULTS " " HOST_LINK " " LEFTOVER_LIST
                          : HOST_LINK " " LEFTOVER_LIST,
                  " ");
    if (results && !strings_have(&names, SCRATCH_FORGONE))
        strings_add(&kept, SCRATCH_SHIPPED);
    for (uint32_t i = 0; i < names.count; i++)
        if (!strings_have(&kept, names.items[i]))
            strings_add_format(paths, "%s/%s", directory, names.items[i]);
    if (!results)
        strings_add(paths, directory);
    strings_free(&kept);
    strings_free(&names);
    free(results);
}

/* A rank may name any path as a leftover, so only the scratch directories are removed as trees. */
static char *remove_recorded(const char *path)
{
    bool tree =
        text_equal(path, scratch.paths[SCRATCH_LIBRARY]) || text_equal(path, scratch.paths[SCRATCH_STAGE]);
    struct strings paths = {0};
    mode_t type = type_if_mine(path);
    if (tree && type == S_IFDIR)
        add_removable(&paths, path);
    else if (!tree && (type == S_IFREG || type == S_IFLNK))
        strings_add(&paths, path);
    char *problem = remove_trees(&paths);
    return problem;
}

char *scratch_remove_path(const char *path)
{
    char *problem = NULL;
    mode_t type = type_if_mine(path);
    if (type == S_IFLNK)
        file_unlink(path);
    if (type == S_IFDIR) {
        struct strings files = scratch_leftover_files(path);
        add_removable(&files, path);
        problem = remove_trees(&files);
    }
    return problem;
}

static struct strings recorded_directories(void)
{
    struct strings paths = {0};
    for (int use = 0; use < SCRATCH_USES; use++)
        if (*scratch.paths[use])
            strings_add(&paths, scratch.paths[use]);
    return paths;
}

/*
 * Without a record: tries the places in order. For the library's directory it touches none after one that
 * the keeper would have taken.
 */
static char *remove_unrecorded(const char *first_path)
{
    const char *name = text_base_name(first_path);
    enum scratch_use use = strstr(name, SCRATCH_STAGE_SUFFIX) ? SCRATCH_STAGE : SCRATCH_LIBRARY;
    struct strings tries = directories(use);
    bool done = false;
    for (uint32_t i = 0; i < tries.count && !done; i++) {
        char *path = text_format("%s/%s", tries.items[i], name);
        free(scratch_remove_path(path));
        free(path);
        struct statvfs mount;
        done = use == SCRATCH_LIBRARY && file_access(tries.items[i], W_OK) == 0 &&
               file_statvfs(tries.items[i], &mount) == 0 && mount.f_bavail && mount.f_favail;
    }
    strings_free(&tries);
    return NULL;
}

static void start_unrecorded_removal(struct removal *removal, const struct job *job, uint32_t node)
{
    struct strings paths = {0};
    for (int use = SCRATCH_LIBRARY; use <= (job->staged ? SCRATCH_STAGE : SCRATCH_LIBRARY); use++) {
        struct strings tries = directories(use);
        strings_take(&paths, path_in(tries.items[0], job, node, use));
        strings_free(&tries);
    }
    removal_add(removal, &paths, remove_unrecorded);
    strings_free(&paths);
}

static void remove_each(const struct strings *paths, struct strings *problems)
{
    for (uint32_t i = 0; i < paths->count; i++) {
        char *problem = remove_recorded(paths->items[i]);
        if (problem)
            strings_take(problems, problem);
    }
}

/* The directories come last, because they are the evidence for --clean. */
struct strings scratch_remove_now(void)
{
    struct strings paths = recorded_directories(), problems = {0};
    remove_each(&scratch.leftovers, &problems);
    remove_each(&paths, &problems);
    strings_free(&paths);
    return problems;
}

void scratch_start_removal(struct removal *removal)
{
    struct strings paths = recorded_directories();
    removal_add(removal, &scratch.leftovers, remove_recorded);
    removal_add(removal, &paths, remove_recorded);
    strings_free(&paths);
}

void scratch_remove(const struct job *job, uint32_t node, void (*done)(const struct strings *))
{
    static struct removal removal;
    scratch_choose(job);
    if (scratch.known)
        scratch_start_removal(&removal);
    else
        start_unrecorded_removal(&removal, job, node);
    removal_await(&removal, HURRIED_REMOVAL_TIMEOUT, done);
}

static void list_in(struct strings *paths, const char *directory, const char *except)
{
    struct strings names = {0};
    file_list(directory, &names);
    for (uint32_t i = 0; i < names.count; i++)
        if (has_scratch_name(names.items[i]) && !text_equal(names.items[i], except))
            strings_add_format(paths, "%s/%s", directory, names.items[i]);
    strings_free(&names);
}

struct strings scratch_list(void)
{
    struct strings tries = directories(SCRATCH_STAGE), paths = {0};
    for (uint32_t i = 0; i < tries.count; i++)
        if (!strings_have(&scratch.avoided, tries.items[i]))
            list_in(&paths, tries.items[i], "");
    strings_free(&tries);
    return paths;
}

int scratch_in_memory(void)
{
    return scratch.watched ? scratch.watched : -1;
}

struct strings scratch_list_beside(void)
{
    struct strings paths = {0};
    if (scratch.watched)
        list_in(&paths, places[SCRATCH_LIBRARY][0], text_base_name(scratch.paths[SCRATCH_LIBRARY]));
    return paths;
}

static bool made_elsewhere(int directory)
{
    struct utsname system;
    char host[sizeof system.nodename] = "";
    return readlinkat(directory, HOST_LINK, host, sizeof host - 1) > 0 && uname(&system) == 0 &&
           !text_equal(host, system.nodename);
}

enum scratch_state scratch_examine(const char *path)
{
    WAITING_FOR(path);
    /* A link of scratch_add_alias that outlived its directory. */
    if (type_if_mine(path) == S_IFLNK && file_access(path, F_OK) < 0)
        return SCRATCH_UNFINISHED;
    int fd = type_if_mine(path) == S_IFDIR ? open_directory(path) : -1;
    enum scratch_state state = fd < 0 || made_elsewhere(fd)                 ? SCRATCH_FOREIGN
                               : flock(fd, LOCK_SH | LOCK_NB) < 0           ? SCRATCH_LIVE
                               : faccessat(fd, LEFTOVER_LIST, F_OK, 0) == 0 ? SCRATCH_DEAD
                                                                            : SCRATCH_UNFINISHED;
    file_close(&fd);
    return state;
}
