/* Where the front writes: stdout, stderr and the files of -outfile-pattern, each behind a queue. */
#ifndef FRONT_OUTPUT_QUEUE_H
#define FRONT_OUTPUT_QUEUE_H

#include "base/buffer.h"
#include "base/loop.h"

enum { NO_LINE = -1 };

struct output_queue {
    int fd;
    char *name;
    bool terminal, may_block, dead;
    int64_t open_line; /* for the owner: whose line is unfinished, or NO_LINE */
    struct buffer bytes;
    struct watch watch;
    struct timer flush;
};

/* `progress` is told when a queue has shrunk, `failed` when a queue can take no more. */
void output_queues_start(void (*progress)(void), void (*failed)(const struct output_queue *queue, int error));
/* 0 is stdout and 1 is stderr; they are one queue if they are one file. */
struct output_queue *output_queue_standard(int stream);
/* Opens a file, or finds its queue if it is open under any name. NULL with errno. */
struct output_queue *output_queue_file(const char *path, bool make_directories);
void output_queue_write(struct output_queue *queue, const char *bytes, size_t size);

size_t output_queues_size(void);
/* From now on, a queue that would block loses its output. */
void output_queues_stop_waiting(void);

#endif
