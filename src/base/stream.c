#include "base/stream.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/file.h"

enum { FIRST_STEP = 2048, LAST_STEP = 256 << 10, WORTH_A_CALL = 16 << 10 };

static void ready(void *context, unsigned events);

static void update_watches(struct stream *stream)
{
    unsigned reading = stream->in_fd >= 0 && !stream->paused && !stream->ended ? WATCH_READ : 0;
    unsigned writing = stream->blocked ? WATCH_WRITE : 0;
    bool shared = stream->in_fd == stream->out_fd;
    watch_set(&stream->in_watch, stream->in_fd, shared ? reading | writing : reading, ready, stream);
    watch_set(&stream->out_watch, stream->out_fd, shared ? 0 : writing, ready, stream);
}

/* TCP sizes its own buffer. A Unix socket's is smaller than one large write, whose rest we would copy. */
static void widen(int fd)
{
    int domain = 0, size = 4 * LAST_STEP;
    socklen_t length = sizeof domain;
    if (getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &length) == 0 && domain == AF_UNIX)
        setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

/* Writes the queue and then `more`, and queues what is left of that. */
static void write_out(struct stream *stream, struct reader more)
{
    struct iovec parts[] = {{stream->out.data, stream->out.size}, {(void *)more.data, more.size}};
    ssize_t wrote = stream->out.size + more.size ? writev(stream->out_fd, parts, 2) : 0;
    if (wrote < 0 && errno != EAGAIN && errno != EINTR) {
        /* The reading side reports the end, after the peer's last words. */
        stream->broken = true;
        wrote = (ssize_t)(stream->out.size + more.size);
    }
    size_t done = (size_t)GREATER(wrote, 0), of_queue = LESSER(done, stream->out.size);
    buffer_consume(&stream->out, of_queue);
    get_raw(&more, done - of_queue);
    put_raw(&stream->out, more.data, more.size);
    stream->blocked = stream->out.size > 0;
    if (more.size)
        widen(stream->out_fd);
    update_watches(stream);
}

void stream_flush(struct stream *stream)
{
    if (stream->open && stream->out_fd >= 0)
        write_out(stream, reader_of(NULL, 0));
}

static void flush_and_tell(void *context)
{
    struct stream *stream = context;
    stream_flush(stream);
    if (!stream->out.size && stream->on_drained)
        stream->on_drained(stream->context);
}

void stream_write(struct stream *stream, struct reader head, struct reader body)
{
    bool writable = stream->open && !stream->blocked;
    if (!stream->broken) {
        put_raw(&stream->out, head.data, head.size);
        if (writable && body.size >= WORTH_A_CALL)
            write_out(stream, body);
        else
            put_raw(&stream->out, body.data, body.size);
    }
    if (writable && !timer_running(&stream->flush))
        timer_start(&stream->flush, 0, flush_and_tell, stream);
}

bool stream_read(struct stream *stream)
{
    if (!stream->open || stream->ended || stream->paused)
        return false;
    ssize_t got = read(stream->in_fd, buffer_room(&stream->in, stream->step), stream->step);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return false;
    if (got <= 0) {
        int error = got ? errno : 0;
        stream->ended = true;
        update_watches(stream);
        if (stream->on_end)
            stream->on_end(stream->context, error);
        return false;
    }
    stream->in.size += (size_t)got;
    /* Only a busy stream earns a large buffer. */
    if ((size_t)got == stream->step)
        stream->step = LESSER(2 * stream->step, LAST_STEP);
    if (stream->on_input)
        stream->on_input(stream->context);
    return true;
}

static void ready(void *context, unsigned events)
{
    struct stream *stream = context;
    if (events & WATCH_WRITE)
        flush_and_tell(stream);
    if (events & WATCH_READ)
        stream_read(stream);
}

void stream_open(struct stream *stream, int in_fd, int out_fd)
{
    int on = 1;
    if (in_fd >= 0)
        ioctl(in_fd, FIONBIO, &on);
    if (out_fd >= 0 && out_fd != in_fd)
        ioctl(out_fd, FIONBIO, &on);
    stream->open = true;
    stream->ended = stream->blocked = stream->broken = false;
    stream->in_fd = in_fd;
    stream->out_fd = out_fd;
    stream->step = FIRST_STEP;
    update_watches(stream);
    if (stream->out.size)
        timer_start(&stream->flush, 0, flush_and_tell, stream);
}

void stream_pause(struct stream *stream, bool paused)
{
    stream->paused = paused;
    if (stream->open)
        update_watches(stream);
}

void stream_hang_up(struct stream *stream)
{
    buffer_free(&stream->out);
    stream->broken = true;
    stream->blocked = false;
    if (stream->open) {
        shutdown(stream->out_fd, SHUT_WR);
        update_watches(stream);
    }
}

int stream_release(struct stream *stream)
{
    watch_stop(&stream->in_watch);
    watch_stop(&stream->out_watch);
    timer_stop(&stream->flush);
    loop_free(stream->in.block);
    stream->in = (struct buffer){0};
    buffer_free(&stream->out);
    int fd = stream->open ? stream->in_fd : -1;
    stream->open = false;
    stream->broken = true;
    return fd;
}

void stream_close(struct stream *stream)
{
    bool two = stream->open && stream->out_fd != stream->in_fd;
    int fd = stream_release(stream);
    file_close(&fd);
    if (two)
        file_close(&stream->out_fd);
}
