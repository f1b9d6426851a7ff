/*
 * Where output goes: stdout, stderr, the files of -outfile-pattern and the event log, each behind a queue.
 * The front has one for each. It writes to those that cannot hang, and forwards the others to a writer, which
 * runs this same code in a helper; see front/writers.h.
 */
#ifndef FRONT_OUTPUT_QUEUE_H
#define FRONT_OUTPUT_QUEUE_H

#include "base/buffer.h"
#include "base/loop.h"

/* For WAITING_FOR, since the path of a descriptor is not known. */
#define STANDARD_FILES "the file of stdout or stderr"

/* `open_line` is the tag of the MSG_OUTPUT that left a line unfinished, or one of these. */
#define NO_LINE (-1)
#define OLD_LINE INT64_MAX /* an earlier attempt left it */

struct output_queue {
    uint32_t index; /* the same in the front and in its writers */
    int fd;
    char *name, *path; /* for a failed write, and for one that hangs */
    bool terminal, may_block, dead;
    bool used;         /* this process has written to `fd` */
    int64_t open_line; /* for front/labels.c: whose line is unfinished */
    /* If set, all bytes go there and not to `fd`. */
    void (*forward)(struct output_queue *queue, const char *bytes, size_t size);
    void *context;
    struct buffer bytes;
    struct watch watch;
    struct timer flush;
};

/* `progress` is told when a queue has shrunk, `failed` when a queue can take no more. */
void output_queues_start(void (*progress)(void), void (*failed)(const struct output_queue *queue, int error));
/* 0 is stdout and 1 is stderr; they are one queue if they are one file. */
struct output_queue *output_queue_standard(int stream);
/* NULL beyond the last. */
struct output_queue *output_queue_at(uint32_t index);
/* Finds the queue of a file that is open under any name, or else opens it, emptied. NULL with errno. */
struct output_queue *output_queue_open(const char *path, int flags, bool make_directories);
/* Adds a queue for a file that a writer has opened. */
struct output_queue *output_queue_add_forwarded(const char *name);
void output_queue_write(struct output_queue *queue, const char *bytes, size_t size);

/* The bytes that wait in this process. */
size_t output_queues_size(void);
/* From now on, a queue that would block loses its output. */
void output_queues_stop_waiting(void);

#endif
