/*
 * A helper: a forked process that makes calls which may never return, such as those on a dead file server or
 * a FIFO. Its parent keeps its own deadlines, can tell which path the helper waits for, and can abandon it.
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
    struct helper_wait *wait;
};

struct helper_task {
    /* Runs in the helper, with a fresh event loop and all signals blocked. `fd` is its end of the socket. */
    void (*run)(int fd, void *context);
    void *context;
    /* The descriptors that stay open. Unless it is among them, each of 0, 1 and 2 becomes /dev/null. */
    const int *keep;
    size_t keep_count;
    bool keep_all;
    /* Otherwise it is killed when its parent dies. If set, it has a session of its own. */
    bool outlives_parent;
};

/* False with errno. */
bool helper_start(struct helper *helper, const struct helper_task *task);
/* In the helper, around each call that may hang: the path, and then NULL. Elsewhere it does nothing. */
void helper_waits_for(const char *path);
/* The path for which the helper has been waiting for at least so long, or NULL. Borrowed until the next call.
 */
const char *helper_stuck_on(const struct helper *helper, uint32_t milliseconds);
/* Kills the helper if it is still this process's child, and reaps it if it dies within a moment. */
void helper_stop(struct helper *helper);

/* For a message about a path that does not answer. */
#define HELPER_CURE "see whether its file system hangs, or it is a FIFO that nobody has open"

/* Lets another thread ask helper_stuck_on about this process's own calls of helper_waits_for. */
void helper_watch_self(struct helper *self);
/* Whether I/O on the descriptor can wait for a server: it is a file or directory, and not on a local disk or
 * in memory. */
bool helper_is_needed(int fd);
/* What the descriptor is open on, or else `otherwise`; handed over. It asks no file system. */
char *helper_path_of(int fd, const char *otherwise);

#endif
