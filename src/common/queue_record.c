#include "common/queue_record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/wire.h"
#include "common/job_sockets.h"

/* The cleaners of /tmp leave a file with the sticky bit alone. */
enum { MODE = 01600 };

/* Writes to a descriptor that may be -1, and closes it. */
static bool store(int fd, const char *path, struct buffer *bytes)
{
    WAITING_FOR(path);
    bool good = fd >= 0 && fchmod(fd, MODE) == 0 && file_write(fd, bytes->data, bytes->size);
    file_close(&fd);
    buffer_free(bytes);
    return good;
}

/* Not put_host, which changes with PROTOCOL: jobs of several releases may share the queue. */
static void wire_listed_host(struct wire wire, struct host *host)
{
    host->name = (char *)wire_borrowed_text(wire, host->name);
    host->user = (char *)wire_borrowed_text(wire, host->user);
    WIRE_NUMBER(wire, host->port);
    host->slots = (char *)wire_borrowed_text(wire, host->slots);
    host->gpus = (char *)wire_borrowed_text(wire, host->gpus);
    wire_number(wire, 0, sizeof(uint16_t));
}

bool queue_record_write(const char *path, const struct queue_record *record)
{
    struct buffer bytes = {0};
    put_u8(&bytes, record->holds);
    put_u64(&bytes, record->ticket);
    put_u64(&bytes, record->lease);
    put_u32(&bytes, record->host_count);
    for (uint32_t i = 0; i < record->host_count; i++)
        wire_listed_host((struct wire){.out = &bytes}, &record->hosts[i]);
    return store(file_create(path, O_WRONLY | O_TRUNC | O_CLOEXEC, MODE), path, &bytes);
}

bool queue_record_read(const char *path, struct buffer *bytes, struct queue_record *record)
{
    bool read = file_read(path, bytes, MAX_FRAME);
    struct reader reader = reader_of(bytes->data, bytes->size);
    *record = (struct queue_record){.holds = get_u8(&reader)};
    record->ticket = get_u64(&reader);
    record->lease = get_u64(&reader);
    record->host_count = get_count(&reader, 1);
    record->hosts = mem_new(record->host_count, sizeof *record->hosts);
    for (uint32_t i = 0; i < record->host_count; i++)
        wire_listed_host((struct wire){.in = &reader}, &record->hosts[i]);
    record->holds &= !reader.bad;
    record->free_at = get_u64(&reader);
    return read;
}

void queue_record_set_free_at(const char *path, uint64_t free_at)
{
    struct buffer bytes = {0};
    put_u64(&bytes, free_at);
    store(file_open(path, O_WRONLY | O_APPEND | O_CLOEXEC), path, &bytes);
}

void queue_record_remove(const char *path)
{
    static const char *const suffixes[] = {"", QUEUE_HOLDS, QUEUE_WAITS};
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        char *file = text_format("%s%s", path, suffixes[i]);
        file_unlink(file);
        free(file);
    }
}

int queue_lock(const char *path, bool wait)
{
    char *directory = mem_copy(path, (size_t)(text_base_name(path) - 1 - path));
    WAITING_FOR(directory);
    int lock = job_sockets_make_directory_of(path) ? file_open(directory, O_RDONLY | O_CLOEXEC) : -1;
    if (lock >= 0 && flock(lock, LOCK_EX | (wait ? 0 : LOCK_NB)) < 0)
        file_close(&lock);
    free(directory);
    return lock;
}

bool queue_fifo_is_at(int fd, const char *path, const char *suffix)
{
    struct stat own, there;
    char *file = text_format("%s%s", path, suffix);
    bool is_there =
        fd >= 0 && file_lstat(file, &there) == 0 && fstat(fd, &own) == 0 && own.st_ino == there.st_ino;
    free(file);
    return is_there;
}

bool queue_fifo_renew(int *fd, const char *path, const char *suffix)
{
    if (queue_fifo_is_at(*fd, path, suffix))
        return true;
    char *file = text_format("%s%s", path, suffix);
    WAITING_FOR(file);
    file_close(fd);
    file_unlink(file);
    if (mkfifo(file, MODE) == 0 && file_chmod(file, MODE) == 0)
        *fd = file_open(file, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    /* Another job may have the lock for a moment, to see whether it is free. */
    if (*fd >= 0 && flock(*fd, LOCK_EX) < 0)
        file_close(fd);
    free(file);
    return *fd >= 0;
}

int queue_fifo_open(const char *path, const char *suffix)
{
    char *file = text_format("%s%s", path, suffix);
    WAITING_FOR(file);
    /* The lock is tried after the open, because poll reports the end only of a writer that was there then. */
    int fd = file_open(file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 ? errno == ENOENT : flock(fd, LOCK_SH | LOCK_NB) == 0) {
        file_close(&fd);
        errno = ESRCH;
    }
    free(file);
    return fd;
}

struct release {
    const struct queue_place *place;
    uint64_t delay;
};

static void release_now(void *context)
{
    const struct release *release = context;
    queue_record_remove(release->place->waiting_path);
    if (release->delay && file_access(release->place->path, F_OK) == 0)
        queue_record_set_free_at(release->place->path, boot_clock() + release->delay);
    else
        queue_record_remove(release->place->path);
}

void queue_release(struct queue_place *place, uint64_t delay)
{
    if (!place->path)
        return;
    free(job_sockets_change(release_now, &(struct release){place, delay}));
    file_write(place->fifo, "", 1);
    place->released = true;
}
