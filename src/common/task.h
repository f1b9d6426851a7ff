/*
 * The one way to wait for what may hang, be it a file or another program. A task runs in a helper
 * (base/helper.h), and exchanges frames with its owner. It has a deadline, and one message for when that
 * passes. Time for which the owner was frozen does not count.
 */
#ifndef COMMON_TASK_H
#define COMMON_TASK_H

#include "base/helper.h"
#include "common/hang.h"
#include "transport.h"

#define TASK_WAS_KILLED "mpilite-helper was killed"

struct task_end {
    enum {
        TASK_DONE,     /* `run` has returned, and all its frames were taken */
        TASK_KILLED,   /* the helper has gone before that, or has become another program */
        TASK_HUNG,     /* it made no progress for `patience` */
        TASK_TOO_LONG, /* its `timeout` has passed */
    } outcome;
    const char *path; /* for TASK_HUNG: what it waited for, or NULL if that was no file */
    char *message;    /* NULL for TASK_DONE */
};

/* What the owner chooses. Each callback gets the context, and may stop the task or start it again. */
struct task_plan {
    void (*run)(void *context); /* in the helper */
    void (*on_frame)(void *context, struct frame *frame);
    /* The helper is gone by then. The end is borrowed. */
    void (*on_end)(void *context, const struct task_end *end);
    /* If set, a task that hangs is not ended. This gets the message, once for each time that it hangs. */
    void (*on_hang)(void *context, const char *message);
    void *context;
    struct helper_options helper;

    uint32_t patience; /* milliseconds without progress after which it hangs; 0 for no limit */
    uint32_t timeout;  /* milliseconds for all of it; 0 for no limit */
    bool may_idle;     /* only a wait for a file can hang, as it may wait for its owner or a program too */
    enum hang hang;
    const char *subject; /* for the message; it stands in for the path if none is known. Borrowed */
};

/* A zeroed task is idle. */
struct task {
    struct task_plan plan;
    struct helper helper;
    struct stream stream;
    bool running;
    uint32_t suspect;  /* the mark of the progress after which it seems to hang, or 0 */
    uint32_t reported; /* likewise, for the last hang that `on_hang` was told of */
    struct timer look, deadline;
};

/* On the event loop. False with errno. */
bool task_start(struct task *task, const struct task_plan *plan);
/*
 * Without the loop: blocks until the task has ended, and does not call `on_end`. The caller frees the
 * message. False with errno if no helper can be started.
 */
bool task_run(const struct task_plan *plan, struct task_end *end);
/* Kills the helper, if one runs. No callback follows. */
void task_stop(struct task *task);
/* The path for which it has been waiting for a noticeable time, or NULL. Borrowed until the next call. */
const char *task_stuck_on(const struct task *task);
/* task_stop, which hands over a message if the task was stuck on a path. Otherwise NULL. */
char *task_abandon(struct task *task, enum hang hang);

/* These do nothing to a task that does not run. */
void task_give(struct task *task, const struct frame *frame);
/* Gives the helper end of file. */
void task_hang_up(struct task *task);
/* A paused task's frames, and its end, wait. */
void task_pause(struct task *task, bool paused);
void task_set_may_idle(struct task *task, bool may_idle);
/* It counts from the next look on. */
void task_set_patience(struct task *task, uint64_t milliseconds);
/* Sets the timeout anew, from now. */
void task_set_timeout(struct task *task, uint32_t milliseconds);
/* Lets a helper go on that was stopped along with its owner. */
void task_wake(const struct task *task);
/* Makes the calls that are due, without waiting for the loop. */
void task_poll(struct task *task);
/* Returns the pid of a helper that will become another program. From now on the caller kills and reaps it. */
pid_t task_disown(struct task *task);

/* In the helper. These block, and return false once the owner has hung up. */

bool task_send(const struct frame *frame);
/* Sends MSG_HELPER with this tag, and frees the body, which may be NULL. */
bool task_post(uint32_t tag, struct buffer *body);
/* The same with a string as the body. */
bool task_post_text(uint32_t tag, const char *text);
/* The frame lasts until the next call. */
bool task_receive(struct frame *frame);
/* The same, and calls `idle` whenever nothing has come for so long. */
bool task_receive_idling(struct frame *frame, int milliseconds, void (*idle)(void));
/*
 * For a helper that outlives its owner, as nobody would be left to kill it. It kills itself if it makes no
 * progress for so long, once the owner has gone, and so has the peer of the socket `other` unless that is -1.
 */
void task_die_if_left_hanging(int other, uint32_t milliseconds);
/* Changes those milliseconds. */
void task_set_own_patience(uint64_t milliseconds);
/* The socket to the owner, for a helper that runs a loop of its own or wants to close it. */
int task_socket(void);
/*
 * Seeks a program in PATH, runs it, and appends at most about `limit` bytes of its stdout and stderr. It and
 * its children die with the helper. False if it cannot be run.
 */
bool task_run_program(const struct strings *argv, struct buffer *output, size_t limit);

#endif
