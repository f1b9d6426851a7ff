#include "common/event_file.h"

#include "base/json.h"
#include "base/stream.h"

enum { FORMAT_VERSION = 1 };

static struct {
    const char *job;
    struct stream file;
    struct buffer line;
} events;

void event_file_open(int fd, const char *job, struct buffer *unsent)
{
    events.job = job;
    events.file.out = *unsent;
    *unsent = (struct buffer){0};
    if (fd >= 0)
        stream_open(&events.file, fd, fd);
}

struct buffer *event_file_begin(const char *name)
{
    if (!events.file.open)
        return NULL;
    unsigned long long now = wall_clock();
    json_number(&events.line, "version", FORMAT_VERSION);
    json_key(&events.line, "time");
    put_format(&events.line, "%llu.%03llu", now / 1000, now % 1000);
    json_text(&events.line, "job", events.job);
    json_text(&events.line, "event", name);
    return &events.line;
}

void event_file_finish(void)
{
    json_end(&events.line);
    stream_write(&events.file, reader_of(events.line.data, events.line.size), reader_of(NULL, 0));
    buffer_consume(&events.line, events.line.size);
    if (!events.file.blocked)
        stream_flush(&events.file);
}

void event_file_write_end(int status)
{
    struct buffer *line = event_file_begin("end");
    if (!line)
        return;
    json_number(line, "status", status);
    stream_write(&events.file, reader_of("", 1), reader_of(NULL, 0));
    event_file_finish();
}

struct buffer event_file_take_unsent(void)
{
    struct buffer unsent = events.file.out;
    events.file.out = (struct buffer){0};
    return unsent;
}

static void hang_up(void *context)
{
    (void)context;
    stream_hang_up(&events.file);
}

void event_file_close(void)
{
    events.file.on_drained = hang_up;
    if (!events.file.out.size)
        hang_up(NULL);
}

bool event_file_closed(void)
{
    return !events.file.open || events.file.ended;
}
