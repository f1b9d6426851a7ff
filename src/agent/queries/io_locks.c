#include "agent/queries/io_locks.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"

/* Seconds. A younger lock may have been made after another node has looked. */
enum { LEAST_AGE = 2 };

static void add_if_lock(struct strings *locks, const char *prefix, const char *name)
{
    if (fnmatch("*-[0-9]*-[0-9]*.lock", name, 0) == 0)
        strings_add_format(locks, "%s%s", prefix, name);
}

static void add_locks_below(struct strings *locks, const char *top, const char *name)
{
    struct strings names = {0};
    char *path = text_format("%s/%s", top, name), *prefix = text_format("%s/", name);
    file_list(path, &names);
    for (uint32_t i = 0; i < names.count; i++)
        add_if_lock(locks, prefix, names.items[i]);
    strings_free(&names);
    free(prefix);
    free(path);
}

static bool is_of_age(const char *directory, const char *lock, time_t most)
{
    struct stat status;
    char *path = text_format("%s/%s", directory, lock);
    time_t age = file_stat(path, &status) == 0 ? time(NULL) - status.st_mtime : 0;
    free(path);
    return age >= LEAST_AGE && age <= most;
}

const char *io_locks_find(const char *directory, const struct process *rank, struct strings *locks)
{
    struct strings names = {0};
    file_list(directory, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        add_if_lock(locks, "", names.items[i]);
        add_locks_below(locks, directory, names.items[i]);
    }
    strings_free(&names);
    /* These times are cut to whole seconds. */
    time_t ranks_age = (time_t)(boot_clock() / 1000 - rank->started / (uint64_t)sysconf(_SC_CLK_TCK)) + 2;
    for (uint32_t i = 0; i < locks->count; i++)
        if (is_of_age(directory, locks->items[i], ranks_age))
            return locks->items[i];
    return "";
}
