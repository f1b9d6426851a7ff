/*
 * Buffered, non-blocking I/O on the event loop. Writes only queue, and no callback runs inside one.
 * A zeroed stream is closed but takes writes, which go out once it is opened.
 */
#ifndef BASE_STREAM_H
#define BASE_STREAM_H

#include "base/buffer.h"
#include "base/loop.h"

struct stream {
    /* The owner sets these; any may be NULL. An owner that a callback destroys goes through loop_free. */
    void (*on_input)(void *context);          /* `in` has grown */
    void (*on_end)(void *context, int error); /* no more input; `error` is 0 at end of file */
    void (*on_drained)(void *context);        /* `out` is empty: written, or dropped after an error */
    void *context;

    struct buffer in, out;
    bool open, paused, ended, blocked, broken;
    int in_fd, out_fd;
    size_t step;
    struct watch in_watch, out_watch;
    struct timer flush;
};

/* Takes the descriptors and makes them non-blocking. They may be the same, and either may be -1. */
void stream_open(struct stream *stream, int in_fd, int out_fd);
/* Queues a head and a body. */
void stream_write(struct stream *stream, struct reader head, struct reader body);
/* Writes what can be written now. */
void stream_flush(struct stream *stream);
/* Reads once without waiting for the loop; false if nothing came. */
bool stream_read(struct stream *stream);
void stream_pause(struct stream *stream, bool paused);
/* Drops unsent output and gives the peer end of file, but goes on reading. For sockets. */
void stream_hang_up(struct stream *stream);
/* Closes the stream but not its one descriptor, which it returns. */
int stream_release(struct stream *stream);
/* What was read stays valid until the callbacks at hand have returned. Later writes are dropped. */
void stream_close(struct stream *stream);

#endif
