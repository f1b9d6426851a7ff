/* Where the front writes: stdout, stderr and the files of -outfile-pattern, each behind a queue. */
#ifndef FRONT_OUTPUT_QUEUE_H
#define FRONT_OUTPUT_QUEUE_H

#include "base/buffer.h"
#include "base/loop.h"

enum { NO_LINE = -1 };

struct sink {
    int fd;
    char *name;
    bool terminal, may_block, dead;
    int64_t open_line; /* for the owner: whose line is unfinished, or NO_LINE */
    struct buffer queue;
    struct watch watch;
    struct timer flush;
};

/* `progress` is told when a queue has shrunk, `failed` when a sink can take no more. */
void sinks_start(void (*progress)(void), void (*failed)(const struct sink *sink, int error));
/* 0 is stdout and 1 is stderr; they are one sink if they are one file. */
struct sink *sink_standard(int stream);
/* One for each file, whatever its names. NULL with errno. */
struct sink *sink_file(const char *path, bool make_directories);
void sink_write(struct sink *sink, const char *bytes, size_t size);

size_t sinks_queued(void);
/* From now on, a sink that would block loses its output. */
void sinks_stop_waiting(void);

#endif
