#include "files/head/private_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "files/head/fetch_folder.h"
#include "files/head/moves.h"
#include "files/wire/fetch.h"

enum { MOST_SINGLE_SYNCS = 64 };

struct private_folder private_folder_of(char *base, const struct job *job)
{
    char *name = text_format(PRIVATE_PREFIX "%s", job->id);
    struct private_folder folder = {base, fetch_folder_join(base, name),
                                    text_format(RESULTS_PREFIX "%s-%u", job->id, job->attempt), -1, 0};
    free(name);
    return folder;
}

static bool lock(struct private_folder *folder, int how)
{
    WAITING_FOR(folder->base);
    folder->fd = file_open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    /* Where there are no locks, a folder is never taken for an abandoned one. */
    return folder->fd >= 0 && (flock(folder->fd, how) == 0 || how == LOCK_EX);
}

void private_folder_close(struct private_folder *folder, bool stay)
{
    WAITING_FOR(folder->base);
    if (folder->fd >= 0 && !stay)
        free(file_remove_tree(folder->path));
    file_close(&folder->fd);
    free(folder->base);
    free(folder->path);
    free(folder->trees);
}

bool private_folder_syncs_singly(struct private_folder *folder)
{
    return ++folder->syncs <= MOST_SINGLE_SYNCS;
}

bool private_folder_flush(struct private_folder *folder)
{
    WAITING_FOR(folder->base);
    bool all_synced = folder->syncs <= MOST_SINGLE_SYNCS;
    folder->syncs = 0;
    return all_synced || syncfs(folder->fd) == 0;
}

bool private_folder_set_apart(struct private_folder *folder, const char *tree, bool *any)
{
    struct stat status;
    char *from = text_format("%s/%s/%s", folder->path, folder->trees, tree);
    char *apart = fetch_folder_join(folder->base, folder->trees), *to = fetch_folder_join(apart, tree);
    for (uint32_t number = 2; file_lstat(to, &status) == 0; number++) {
        free(to);
        to = text_format("%s/%s.%u", apart, tree, number);
    }
    bool empty = file_rmdir(from) == 0 || errno == ENOENT;
    bool good = empty ||
                ((file_mkdir(apart, 0700) == 0 || errno == EEXIST) && private_folder_flush(folder) &&
                 file_rename(from, to) == 0 && fetch_folder_sync_above(to) && fetch_folder_sync_above(apart));
    *any |= good && !empty;
    free(from);
    free(apart);
    free(to);
    return good;
}

/* Returns NULL, or a message to free. */
static char *set_all_apart(struct private_folder *folder, bool *any)
{
    struct strings trees = {0};
    char *path = fetch_folder_join(folder->path, folder->trees);
    bool good = file_list(path, &trees);
    for (uint32_t i = 0; good && i < trees.count; i++)
        good = private_folder_set_apart(folder, trees.items[i], any);
    char *problem = good ? NULL : text_format("cannot move %s: %s", path, strerror(errno));
    strings_free(&trees);
    free(path);
    return problem;
}

/* The trees are made after the lock is taken, so a folder without them may be one that is just being made. */
static bool is_abandoned(struct private_folder *folder)
{
    struct strings names = {0};
    struct stat status;
    if (lock(folder, LOCK_EX | LOCK_NB) && fstat(folder->fd, &status) == 0 && status.st_uid == geteuid())
        file_list(folder->path, &names);
    for (uint32_t i = 0; i < names.count && !folder->trees; i++)
        if (is_result_folder(names.items[i]))
            folder->trees = text_copy(names.items[i]);
    strings_free(&names);
    return folder->trees;
}

/* Sets `*error` to the errno of what could not be finished, or to 0. */
static bool finish_if_abandoned(const char *directory, const char *name, int *error)
{
    struct private_folder folder = {text_copy(directory), fetch_folder_join(directory, name), .fd = -1};
    bool abandoned = is_abandoned(&folder), complete = false, any = false;
    char *problem = abandoned ? moves_finish(&folder, &complete) : NULL;
    if (abandoned && !complete)
        problem = set_all_apart(&folder, &any);
    *error = problem ? errno : 0;
    if (problem)
        complain("cannot finish a fetch that was interrupted, so %s may hold a part of its files: %s",
                 directory, problem);
    else if (complete)
        complain("a fetch into %s had been interrupted; its files are now all in place", directory);
    else if (any)
        complain(
            "a fetch had been interrupted; what had arrived is in %s/%s, and some of it may be cut short",
            directory, folder.trees);
    private_folder_close(&folder, !abandoned || problem);
    free(problem);
    return abandoned;
}

bool private_folder_finish_abandoned(const char *directory, const struct strings *names)
{
    bool any = false;
    int error;
    for (uint32_t i = 0; i < names->count; i++)
        any |= is_private_folder(names->items[i]) && finish_if_abandoned(directory, names->items[i], &error);
    return any;
}

bool private_folder_make(struct private_folder *folder, const struct job *job)
{
    if (folder->fd >= 0)
        return true;
    /* The helper of an earlier set may have been killed. */
    int error;
    finish_if_abandoned(folder->base, text_base_name(folder->path), &error);
    if (error) {
        errno = error;
        return false;
    }
    file_rmdir(folder->path);
    WAITING_FOR(folder->base);
    char *trees = fetch_folder_join(folder->path, folder->trees);
    bool made = fetch_folder_make(folder->base, job) && file_mkdir(folder->path, 0700) == 0 &&
                lock(folder, LOCK_EX) && file_mkdir(trees, 0700) == 0 &&
                fetch_folder_sync_above(folder->path);
    free(trees);
    return made;
}
