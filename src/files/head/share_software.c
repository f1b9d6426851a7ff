/* The head's answers for the read-only mount. */
#include "files/head/share_answer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/proc.h"
#include "base/table.h"
#include "files/head/stage_key.h"

/* A file that has changed within so many seconds may change again with no change to its times. */
enum { SETTLED = 2, MOST_PINS = 16384 };

struct pin {
    int fd;
    uint64_t size;
    int64_t time;
};

static struct {
    const struct exports *exports;
    struct table pins;   /* by stamp */
    struct buffer order; /* their stamps, the oldest first */
    size_t most_pins;
    uint64_t boot; /* differs from one boot of the head to the next */
} software;

void share_software_start(const struct exports *exports)
{
    struct buffer id = {0};
    file_read(PROC_BOOT_ID, &id, 64);
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    software.most_pins = (size_t)LESSER(files.rlim_cur / 2, MOST_PINS);
    software.exports = exports;
    software.boot = share_checksum(reader_of(id.data, id.size));
    buffer_free(&id);
}

/* A time in whole seconds may be that of a disk image, and the next image may have the same for other
 * contents. */
static uint64_t stamp_of(const struct stat *status)
{
    return file_stamp(status) + 2 * (status->st_dev + (stage_key_has_fine_times(status) ? 0 : software.boot));
}

/* How far the times in a directory show the changes to its files. */
enum trust { TRUST_NONE, TRUST_FINE_TIMES, TRUST_ALL };

static enum trust trust_in(int directory, const char *path)
{
    return file_has_true_ctime(directory, path) ? TRUST_ALL
           : file_is_in_memory(directory, path) ? TRUST_NONE
                                                : TRUST_FINE_TIMES;
}

/* On the node every file is the user's, so the owner's bits must say what the user may do on the head. */
static uint32_t mode_for_user(int directory, const char *name, const struct stat *status)
{
    uint32_t mode = status->st_mode & (S_IFMT | 0777), others = mode & S_IRWXO;
    if (status->st_uid == geteuid() || S_ISLNK(mode))
        return mode;
    bool as_others = (mode >> 6 & 5) == (others & 5);
    uint32_t own = as_others ? (others & 5) << 6
                             : (faccessat(directory, name, R_OK, 0) == 0 ? S_IRUSR : 0U) |
                                   (faccessat(directory, name, X_OK, 0) == 0 ? S_IXUSR : 0U);
    return (mode & ~(uint32_t)S_IRWXU) | own;
}

/* Devices, sockets and FIFOs are left out. `shown` is the name that the node sees. */
static bool put_entry(struct buffer *out, const struct share_place *place, int directory, const char *name,
                      const char *shown, enum trust trust)
{
    struct stat status;
    char target[PATH_MAX];
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    ssize_t size = S_ISLNK(status.st_mode) ? readlinkat(directory, name, target, sizeof target - 1) : 0;
    bool regular = S_ISREG(status.st_mode);
    errno = ENOENT;
    if (size < 0 || !(regular || size || S_ISDIR(status.st_mode)) ||
        (place->is_public && !share_is_public(&status)))
        return false;
    target[size] = '\0';
    bool lasting = regular &&
                   (trust == TRUST_ALL || (trust == TRUST_FINE_TIMES && stage_key_has_fine_times(&status))) &&
                   llabs((long long)time(NULL) - status.st_ctime) > SETTLED;
    put_share_entry(out, (struct share_entry){shown, target, mode_for_user(directory, name, &status),
                                              (uint64_t)status.st_size, file_time(&status),
                                              regular ? stamp_of(&status) : 0, lasting});
    return true;
}

static bool put_place(struct buffer *out, const struct share_place *place, const char *shown)
{
    WAITING_FOR(place->path);
    return put_entry(out, place, place->directory, place->name, shown,
                     trust_in(place->directory, place->path));
}

bool share_entry(struct share_call *call)
{
    return put_place(&call->data, &call->place, text_base_name(call->request.path));
}

static void list_exports(struct share_call *call)
{
    for (uint32_t i = 0; i < software.exports->count; i++) {
        struct share_place place;
        char *number = text_format("%u", i);
        if (software.exports->items[i].kind != EXPORT_WRITABLE) {
            if (share_place_find(&place, number, USE_LOOK))
                put_place(&call->data, &place, number);
            share_place_close(&place);
        }
        free(number);
    }
}

static bool list_directory(struct share_call *call)
{
    struct stat status;
    const struct share_place *place = &call->place;
    int found = share_place_open(place, &status),
        fd = found < 0 ? -1 : share_reopen(found, O_RDONLY | O_DIRECTORY);
    WAITING_FOR(place->path);
    file_close(&found);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        file_close(&fd);
        return false;
    }
    enum trust trust = trust_in(fd, place->path);
    uint32_t count = 0;
    for (const struct dirent *entry; count <= SHARE_MOST_NAMES && (errno = 0, entry = readdir(stream));) {
        const char *name = entry->d_name;
        if (!text_equal(name, ".") && !text_equal(name, "..") && share_place_lists(place, &status, name))
            count += put_entry(&call->data, place, fd, name, name, trust);
        helper_made_progress();
    }
    int error = count > SHARE_MOST_NAMES || call->data.size > MAX_FRAME - SHARE_CHUNK ? EFBIG : errno;
    closedir(stream);
    errno = error;
    return !error;
}

bool share_list(struct share_call *call)
{
    if (!*call->request.path)
        list_exports(call);
    else if (!share_place_find(&call->place, call->request.path, USE_READ) || !list_directory(call))
        return false;
    call->reply.value = share_checksum(reader_of(call->data.data, call->data.size)) == call->request.owner;
    if (call->reply.value)
        call->data.size = 0;
    return true;
}

/* Returns -1 with errno. */
static int open_file(const struct share_place *place, struct stat *status)
{
    int found = share_place_open(place, status);
    WAITING_FOR(place->path);
    int fd = found < 0 ? -1 : share_reopen(found, O_RDONLY);
    file_close(&found);
    return fd;
}

static struct reader pin_of(const uint64_t *stamp)
{
    return table_get(&software.pins, reader_of(stamp, sizeof *stamp));
}

/* Its file can then be read only for as long as it has its path. */
static void unpin_oldest(void)
{
    struct pin pin;
    struct reader stamp = reader_of(software.order.data, sizeof(uint64_t));
    memcpy(&pin, table_get(&software.pins, stamp).data, sizeof pin);
    close(pin.fd);
    table_remove(&software.pins, stamp);
    buffer_consume(&software.order, stamp.size);
}

bool share_pin(struct share_call *call)
{
    struct stat status;
    int fd = open_file(&call->place, &status);
    if (fd < 0)
        return false;
    uint64_t stamp = call->reply.value = stamp_of(&status);
    if (!pin_of(&stamp).bad)
        return close(fd) == 0;
    struct pin pin = {fd, (uint64_t)status.st_size, file_time(&status)};
    table_set(&software.pins, reader_of(&stamp, sizeof stamp), reader_of(&pin, sizeof pin));
    put_raw(&software.order, &stamp, sizeof stamp);
    if (software.pins.count > software.most_pins)
        unpin_oldest();
    return true;
}

/* A pinned file that has lost its name has another stamp, and still the same contents. */
static bool read_chunk(struct share_call *call, int fd, const struct pin *pin)
{
    struct stat status;
    const char *name = call->place.path ? call->place.path : call->request.path;
    WAITING_FOR(name);
    bool has_writer = file_has_writer(fd, name);
    ssize_t got = pread(fd, buffer_room(&call->data, SHARE_CHUNK), SHARE_CHUNK, (off_t)call->request.offset);
    if (got < 0 || fstat(fd, &status) < 0)
        return false;
    call->data.size = (size_t)got;
    bool same = stamp_of(&status) == call->request.owner;
    call->reply.value = same && !has_writer;
    errno = ESTALE;
    return same || (pin && pin->size == (uint64_t)status.st_size && pin->time == file_time(&status));
}

bool share_chunk(struct share_call *call)
{
    struct stat status;
    struct pin pin;
    struct reader pinned = pin_of(&call->request.owner);
    if (!pinned.bad) {
        memcpy(&pin, pinned.data, sizeof pin);
        return read_chunk(call, pin.fd, &pin);
    }
    int fd =
        share_place_find(&call->place, call->request.path, USE_READ) ? open_file(&call->place, &status) : -1;
    bool read = fd >= 0 && read_chunk(call, fd, NULL);
    file_close(&fd);
    return read;
}
