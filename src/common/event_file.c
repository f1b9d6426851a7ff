#include "common/event_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/stream.h"

enum { FORMAT_VERSION = 1 };

static struct {
    const char *job;
    struct stream file;
    struct buffer line;
} events;

int event_file_create(const char *path)
{
    /* A file that stdout or stderr already goes to keeps what it holds, and its one position. */
    struct stat named, standard;
    for (int fd = 1; fd <= 2; fd++)
        if (stat(path, &named) == 0 && S_ISREG(named.st_mode) && fstat(fd, &standard) == 0 &&
            named.st_dev == standard.st_dev && named.st_ino == standard.st_ino)
            return fcntl(fd, F_DUPFD_CLOEXEC, 3);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOCTTY | O_CLOEXEC, 0666);
    if (fd < 0)
        complain("--events: cannot write %s: %s", path, strerror(errno));
    return fd;
}

void event_file_open(int fd, const char *job)
{
    events.job = job;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    int flags = fcntl(fd, F_GETFL);
    stream_open(&events.file, -1, fd);
    /* A regular file needs no O_NONBLOCK, and its flags may be those of the user's stdout. */
    if (S_ISREG(status.st_mode))
        fcntl(fd, F_SETFL, flags);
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
    event_file_finish();
}

bool event_file_written(void)
{
    return !events.file.out.size;
}
