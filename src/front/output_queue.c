#include "front/output_queue.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "front/timed_io.h"

enum { WORTH_A_CALL = 16 << 10 };

static struct {
    struct output_queue **all, *standard[2];
    size_t count, queued;
    struct table by_inode;
    bool dropping;
    void (*progress)(void);
    void (*failed)(const struct output_queue *, int);
} queues;

/* Two descriptors for one file would overwrite, or split, each other's lines. */
static struct output_queue *find_queue(const struct stat *status)
{
    uint64_t key[] = {status->st_dev, status->st_ino};
    uint32_t index = table_get_index(&queues.by_inode, reader_of(key, sizeof key));
    return index == NO_INDEX ? NULL : queues.all[index];
}

struct output_queue *output_queue_add_forwarded(const char *name)
{
    struct output_queue *queue = *APPEND(queues.all, queues.count) = mem_new(1, sizeof *queue);
    *queue = (struct output_queue){(uint32_t)queues.count - 1, -1, text_copy(name), .open_line = NO_LINE};
    queue->path = queue->name;
    return queue;
}

static struct output_queue *add_queue(int fd, const char *name)
{
    struct stat status = {0};
    fstat(fd, &status);
    uint64_t key[] = {status.st_dev, status.st_ino};
    struct output_queue *queue = output_queue_add_forwarded(name);
    table_set_index(&queues.by_inode, reader_of(key, sizeof key), queue->index);
    queue->fd = fd;
    queue->terminal = S_ISCHR(status.st_mode) && isatty(fd);
    queue->may_block = queue->terminal || S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode);
    return queue;
}

void output_queues_start(void (*progress)(void), void (*failed)(const struct output_queue *, int))
{
    queues.progress = progress;
    queues.failed = failed;
    /* A writer has inherited the front's queues. */
    if (queues.count)
        return;
    WAITING_FOR(STANDARD_FILES);
    struct stat errors;
    queues.standard[0] = add_queue(1, "stdout");
    struct output_queue *same = fstat(2, &errors) == 0 ? find_queue(&errors) : NULL;
    queues.standard[1] = same ? same : add_queue(2, "stderr");
}

struct output_queue *output_queue_at(uint32_t index)
{
    return index < queues.count ? queues.all[index] : NULL;
}

struct output_queue *output_queue_standard(int stream)
{
    return queues.standard[stream];
}

static void make_parents(const char *path)
{
    char *copy = text_copy(path);
    for (char *slash = copy; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        file_mkdir(copy, 0777);
    }
    free(copy);
}

struct output_queue *output_queue_open(const char *path, int flags, bool make_directories)
{
    WAITING_FOR(path);
    struct stat status;
    struct output_queue *known = file_stat(path, &status) == 0 ? find_queue(&status) : NULL;
    if (known)
        return known;
    if (make_directories)
        make_parents(path);
    int fd = file_create(path, O_WRONLY | O_TRUNC | O_NOCTTY | O_CLOEXEC | flags, 0666);
    return fd < 0 ? NULL : add_queue(fd, path);
}

static void writable(void *context, unsigned events);

static ssize_t write_once(const struct output_queue *queue, const char *bytes, size_t size)
{
    if (queue->may_block)
        return timed_write(queue->fd, bytes, size);
    WAITING_FOR(queue->path);
    return write(queue->fd, bytes, size);
}

/* Returns how many bytes are dealt with. */
static size_t write_some(struct output_queue *queue, const char *bytes, size_t size)
{
    ssize_t wrote = write_once(queue, bytes, size);
    queue->used = true;
    int error = wrote < 0 && errno != EAGAIN ? errno : 0;
    size_t done = (size_t)GREATER(wrote, 0);
    queue->dead = error || (done < size && queues.dropping);
    watch_set(&queue->watch, queue->fd, done < size && !queue->dead ? WATCH_WRITE : 0, writable, queue);
    if (error)
        queues.failed(queue, error);
    return queue->dead ? size : done;
}

static void flush(void *context)
{
    struct output_queue *queue = context;
    size_t done = queue->bytes.size ? write_some(queue, queue->bytes.data, queue->bytes.size) : 0;
    buffer_consume(&queue->bytes, done);
    queues.queued -= done;
    queues.progress();
}

static void writable(void *context, unsigned events)
{
    (void)events;
    flush(context);
}

void output_queue_write(struct output_queue *queue, const char *bytes, size_t size)
{
    if (queue->forward) {
        queue->forward(queue, bytes, size);
        return;
    }
    bool direct = size >= WORTH_A_CALL && !queue->watch.events;
    if (direct && queue->bytes.size)
        flush(queue);
    size_t done = queue->dead ? size : direct && !queue->bytes.size ? write_some(queue, bytes, size) : 0;
    put_raw(&queue->bytes, bytes + done, size - done);
    queues.queued += size - done;
    if (queue->bytes.size && !queue->watch.events && !timer_running(&queue->flush))
        timer_start(&queue->flush, 0, flush, queue);
}

size_t output_queues_size(void)
{
    return queues.queued;
}

void output_queues_stop_waiting(void)
{
    queues.dropping = true;
    for (size_t i = 0; i < queues.count; i++)
        timer_start(&queues.all[i]->flush, 0, flush, queues.all[i]);
}
