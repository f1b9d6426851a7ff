#include "front/output_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/table.h"
#include "base/text.h"
#include "front/timed_io.h"

enum { WORTH_A_CALL = 16 << 10 };

static struct {
    struct sink **all, *standard[2];
    size_t count, queued;
    struct table by_inode;
    bool impatient;
    void (*progress)(void);
    void (*failed)(const struct sink *, int);
} sinks;

/* Two descriptors for one file would overwrite, or split, each other's lines. */
static struct sink *find_sink(const struct stat *status)
{
    uint64_t key[] = {status->st_dev, status->st_ino};
    struct reader found = table_get(&sinks.by_inode, reader_of(key, sizeof key));
    size_t index;
    if (found.bad)
        return NULL;
    memcpy(&index, found.data, sizeof index);
    return sinks.all[index];
}

static struct sink *add_sink(int fd, const char *name)
{
    struct stat status = {0};
    fstat(fd, &status);
    uint64_t key[] = {status.st_dev, status.st_ino};
    table_set(&sinks.by_inode, reader_of(key, sizeof key), reader_of(&sinks.count, sizeof sinks.count));
    struct sink *sink = *APPEND(sinks.all, sinks.count) = mem_new(1, sizeof *sink);
    *sink = (struct sink){.fd = fd, .name = text_copy(name), .open_line = NO_LINE};
    sink->terminal = S_ISCHR(status.st_mode) && isatty(fd);
    sink->may_block = sink->terminal || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    return sink;
}

void sinks_start(void (*progress)(void), void (*failed)(const struct sink *, int))
{
    sinks.progress = progress;
    sinks.failed = failed;
    struct stat errors;
    sinks.standard[0] = add_sink(1, "stdout");
    struct sink *same = fstat(2, &errors) == 0 ? find_sink(&errors) : NULL;
    sinks.standard[1] = same ? same : add_sink(2, "stderr");
}

struct sink *sink_standard(int stream)
{
    return sinks.standard[stream];
}

static void make_parents(const char *path)
{
    char *copy = text_copy(path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(copy, 0777);
    }
    free(copy);
}

struct sink *sink_file(const char *path, bool make_directories)
{
    struct stat status;
    struct sink *known = stat(path, &status) == 0 ? find_sink(&status) : NULL;
    if (known)
        return known;
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    if (make_directories)
        make_parents(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOCTTY | O_NONBLOCK | O_CLOEXEC, 0666);
    return fd < 0 ? NULL : add_sink(fd, path);
}

static void writable(void *context, unsigned events);

/* Returns how many bytes are dealt with. */
static size_t write_some(struct sink *sink, const char *bytes, size_t size)
{
    ssize_t wrote = (sink->may_block ? guarded_write : write)(sink->fd, bytes, size);
    int error = wrote < 0 && errno != EAGAIN ? errno : 0;
    size_t done = (size_t)GREATER(wrote, 0);
    sink->dead = error || (done < size && sinks.impatient);
    watch_set(&sink->watch, sink->fd, done < size && !sink->dead ? WATCH_WRITE : 0, writable, sink);
    if (error)
        sinks.failed(sink, error);
    return sink->dead ? size : done;
}

static void flush(void *context)
{
    struct sink *sink = context;
    size_t done = sink->queue.size ? write_some(sink, sink->queue.data, sink->queue.size) : 0;
    buffer_consume(&sink->queue, done);
    sinks.queued -= done;
    sinks.progress();
}

static void writable(void *context, unsigned events)
{
    (void)events;
    flush(context);
}

void sink_write(struct sink *sink, const char *bytes, size_t size)
{
    bool direct = size >= WORTH_A_CALL && !sink->watch.events;
    if (direct && sink->queue.size)
        flush(sink);
    size_t done = sink->dead ? size : direct && !sink->queue.size ? write_some(sink, bytes, size) : 0;
    put_raw(&sink->queue, bytes + done, size - done);
    sinks.queued += size - done;
    if (sink->queue.size && !sink->watch.events && !timer_running(&sink->flush))
        timer_start(&sink->flush, 0, flush, sink);
}

size_t sinks_queued(void)
{
    return sinks.queued;
}

void sinks_stop_waiting(void)
{
    sinks.impatient = true;
    for (size_t i = 0; i < sinks.count; i++)
        timer_start(&sinks.all[i]->flush, 0, flush, sinks.all[i]);
}
