#include "files/node/results.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/table.h"
#include "files/wire/fetch.h"

enum { LONGEST_TICK = 2100 };

/* No program can set a file's ctime, so it shows a change whose size and mtime are as before. */
struct stamp {
    uint64_t mode, size, changed, sum;
};

static struct {
    struct table stamps; /* by path below the staged directory */
    struct buffer path;  /* of the entry at hand */
    size_t root_size;
    dev_t device;
    bool noting, summing;
    uint64_t last_change;
    struct results found;
    uint32_t skipped;
    char *first_skipped;
} walk;

static uint64_t change_time(const struct stat *status)
{
    return (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec;
}

int results_open(const char *path)
{
    struct stat status;
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = file_open(path, flags);
    if (fd >= 0 || errno != EACCES || file_lstat(path, &status) < 0)
        return fd;
    file_chmod(path, status.st_mode | S_IRUSR);
    return file_open(path, flags);
}

/* On tmpfs a write through mmap may change none of the file's times, so only its bytes can tell. */
static uint64_t checksum(const char *path)
{
    struct digest digest = {0};
    digest_add_file(&digest, path);
    return digest_end(digest).high;
}

/* While noting, nothing is a result. A directory is one only if it is new. */
static bool is_result(const struct stat *status)
{
    struct reader key = reader_of(walk.path.data + walk.root_size, walk.path.size - walk.root_size);
    struct reader known = table_get(&walk.stamps, key);
    struct stamp stamp = {.mode = S_IFDIR};
    if (!S_ISDIR(status->st_mode))
        stamp = (struct stamp){status->st_mode, (uint64_t)status->st_size, change_time(status), 0};
    if (!walk.noting && (known.bad || memcmp(known.data, &stamp, offsetof(struct stamp, sum)) != 0))
        return true;
    if (walk.summing && S_ISREG(status->st_mode))
        stamp.sum = checksum(buffer_text(&walk.path));
    if (!walk.noting)
        return memcmp(known.data, &stamp, sizeof stamp) != 0;
    walk.last_change = GREATER(walk.last_change, stamp.changed);
    table_set(&walk.stamps, key, reader_of(&stamp, sizeof stamp));
    return false;
}

static void note_problem(void)
{
    if (!walk.found.problem && !walk.noting && errno != ENOENT)
        walk.found.problem = text_format("cannot read %s: %s", buffer_text(&walk.path), strerror(errno));
}

static void put_record(enum fetch_record kind, const char *name)
{
    put_u8(&walk.found.records, kind);
    put_string(&walk.found.records, name);
    walk.found.files += kind != FETCH_ENTER;
}

static void visit(int parent, const char *name);

static void visit_contents(const struct stat *status)
{
    const char *path = buffer_text(&walk.path);
    if (!walk.noting && (status->st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        file_chmod(path, status->st_mode | S_IRUSR | S_IXUSR);
    DIR *stream = file_opendir(path);
    size_t size = walk.path.size;
    for (struct dirent *entry; stream && (errno = 0, entry = readdir(stream));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        put_format(&walk.path, "/%s", entry->d_name);
        visit(dirfd(stream), entry->d_name);
        walk.path.size = size;
    }
    if (errno)
        note_problem();
    if (stream)
        closedir(stream);
}

/* A staged directory is listed only for the sake of results in it. */
static void visit_directory(const char *name, const struct stat *status)
{
    struct buffer *records = &walk.found.records;
    size_t before = records->size;
    bool wanted = is_result(status);
    put_record(FETCH_ENTER, name);
    put_u16(records, status->st_mode & 0777);
    size_t entered = records->size;
    visit_contents(status);
    if (wanted || records->size > entered)
        put_u8(records, FETCH_LEAVE);
    else
        records->size = before;
}

static void visit_link(int parent, const char *name)
{
    static char target[PATH_MAX];
    ssize_t size = readlinkat(parent, name, target, sizeof target - 1);
    if (size < 0) {
        note_problem();
        return;
    }
    target[size] = '\0';
    put_record(FETCH_LINK, name);
    put_string(&walk.found.records, target);
}

/*
 * A bind mount has its parent's device. A rename of "." always fails, but first of all for crossing a
 * mount.
 */
static bool is_mount(int parent, const char *name, const struct stat *status)
{
    char *inside = text_format("%s/.", name);
    bool mount =
        status->st_dev != walk.device || (renameat(parent, inside, parent, ".") < 0 && errno == EXDEV);
    free(inside);
    return mount;
}

static void visit(int parent, const char *name)
{
    WAITING_FOR(buffer_text(&walk.path));
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        note_problem();
    } else if (S_ISDIR(status.st_mode) && !is_mount(parent, name, &status)) {
        visit_directory(name, &status);
    } else if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
        if (!walk.skipped++)
            walk.first_skipped = text_copy(buffer_text(&walk.path) + walk.root_size + 1);
    } else if (!is_result(&status)) {
        return;
    } else if (S_ISLNK(status.st_mode)) {
        visit_link(parent, name);
    } else {
        put_record(FETCH_FILE, name);
        put_u16(&walk.found.records, status.st_mode & 0777);
        put_u64(&walk.found.records, (uint64_t)status.st_size);
        walk.found.bytes += (uint64_t)status.st_size;
    }
}

static void visit_all(void)
{
    WAITING_FOR(buffer_text(&walk.path));
    struct stat status;
    if (file_lstat(buffer_text(&walk.path), &status) < 0) {
        note_problem();
    } else if (S_ISDIR(status.st_mode)) {
        walk.device = status.st_dev;
        visit_contents(&status);
    }
}

/* Times are coarse: a few milliseconds, or on old file systems a second or two. */
static void await_next_tick(const char *directory)
{
    struct stat status;
    for (int waited = 0; waited < LONGEST_TICK; waited++) {
        if (utimensat(AT_FDCWD, directory, NULL, 0) < 0 || file_stat(directory, &status) < 0 ||
            change_time(&status) > walk.last_change)
            return;
        nanosleep(&(struct timespec){0, 1000L * 1000}, NULL);
    }
}

void results_note_staged(const char *directory, bool exact)
{
    WAITING_FOR(directory);
    int fd = file_open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    walk.summing = exact && file_is_in_memory(fd, directory);
    file_close(&fd);
    put_text(&walk.path, directory);
    walk.root_size = walk.path.size;
    walk.noting = true;
    visit_all();
    walk.noting = false;
    if (exact)
        await_next_tick(directory);
}

struct results results_find(void)
{
    visit_all();
    if (walk.skipped)
        walk.found.warning = text_format("--fetch leaves out FIFOs, sockets, devices and mounts: '%s'%s",
                                         walk.first_skipped, walk.skipped > 1 ? " and more" : "");
    return walk.found;
}
