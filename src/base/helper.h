/*
 * A helper: a forked process that makes calls which may never return, such as those on a dead file server or
 * a FIFO. Its parent can tell which path the helper waits for, and can abandon it. common/task.h adds the
 * frames and the deadline.
 */
#ifndef BASE_HELPER_H
#define BASE_HELPER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* A zeroed helper has not started. */
struct helper {
    pid_t pid; /* 0 if there is none */
    int fd;    /* a stream socket to it, which the caller owns */
    struct helper_note *note;
};

struct helper_options {
    /* The descriptors that stay open. Unless it is among them, each of 0, 1 and 2 becomes /dev/null. */
    const int *keep;
    size_t keep_count;
    bool keep_all;
    /* Otherwise it is killed when its parent dies. If set, it has a session of its own. */
    bool outlives_parent;
};

/*
 * `run` is called in the helper, with a fresh event loop and all signals blocked. `fd` is its end of the
 * socket. False with errno.
 */
bool helper_start(struct helper *helper, void (*run)(int fd, void *context), void *context,
                  const struct helper_options *options);
/*
 * Kills the helper and its process group, if it is still this process's child, and gives them a moment to
 * go.
 */
void helper_stop(struct helper *helper);

/*
 * Until the end of the block, this process waits for `path`, or with NULL for no file. An inner block's path
 * counts while that lasts. The calls of base/file.h do this themselves, so it is for calls on descriptors.
 */
#define WAITING_FOR(path) WAITING_AT(path, __LINE__)
#define WAITING_AT(path, line) WAITING_AS(path, line)
#define WAITING_AS(path, line)                                                                               \
    __attribute__((cleanup(helper_end_wait), unused)) size_t outer_wait_##line = helper_begin_wait(path)
size_t helper_begin_wait(const char *path);
void helper_end_wait(const size_t *outer);

/* What a helper has shown of its work. Each start and each end of a wait is progress. */
struct helper_progress {
    uint32_t mark; /* changes with progress, and is never 0 */
    uint32_t age;  /* milliseconds since then */
    bool waiting;  /* for a path */
    bool finished; /* its `run` has returned */
};

struct helper_progress helper_progress(const struct helper *helper);
/* In the helper: counts as progress. */
void helper_made_progress(void);
/* In the parent: the helper has just been given work, so the time for which it was idle does not count. */
void helper_given_work(const struct helper *helper);
/*
 * The path for which the helper has been waiting for at least so long, or NULL. Borrowed until the next
 * call.
 */
const char *helper_stuck_on(const struct helper *helper, uint32_t milliseconds);

/* Lets another thread ask about the progress of the calling thread, which need not be a helper's. */
struct helper helper_self(void);

#endif
