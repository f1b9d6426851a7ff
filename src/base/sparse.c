#include "base/sparse.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 64 << 10 };

bool sparse_begin(struct sparse *file, int fd, const char *name)
{
    WAITING_FOR(name);
    *file = (struct sparse){.fd = fd};
    if (fd >= 0 && fstat(fd, &file->status) < 0)
        file_close(&file->fd);
    /* A file without holes is read to its end, since those of /proc do not tell their size. */
    bool holes = file->status.st_blocks * 512 < file->status.st_size;
    file->data_end = holes ? 0 : UINT64_MAX;
    file->end = holes ? (uint64_t)file->status.st_size : UINT64_MAX;
    return file->fd >= 0;
}

static void find_data(struct sparse *file)
{
    off_t data = lseek(file->fd, (off_t)file->at, SEEK_DATA);
    off_t hole = data < 0 ? -1 : lseek(file->fd, data, SEEK_HOLE);
    if (data >= 0 || errno == ENXIO)
        file->at = data < 0 ? file->end : LESSER((uint64_t)data, file->end);
    file->data_end = hole > data ? (uint64_t)hole : UINT64_MAX;
}

ssize_t sparse_read(struct sparse *file, const char *name, void *bytes, size_t most)
{
    WAITING_FOR(name);
    if (file->at >= file->data_end && file->at < file->end)
        find_data(file);
    uint64_t end = LESSER(file->data_end, file->end);
    ssize_t got =
        file->at < end ? pread(file->fd, bytes, (size_t)LESSER(most, end - file->at), (off_t)file->at) : 0;
    file->at += (uint64_t)GREATER(got, 0);
    return got;
}

bool sparse_write(int fd, uint64_t offset, struct reader bytes)
{
    return lseek(fd, (off_t)offset, SEEK_SET) >= 0 && file_write(fd, bytes.data, bytes.size);
}

static int open_plainly(const char *path)
{
    return file_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

static bool copy_contents(struct sparse *source, const char *from, int fd)
{
    char bytes[BLOCK];
    ssize_t got;
    while ((got = sparse_read(source, from, bytes, sizeof bytes)) > 0)
        if (!sparse_write(fd, source->at - (uint64_t)got, reader_of(bytes, (size_t)got)))
            return false;
    return !got && ftruncate(fd, (off_t)source->at) == 0 && fsync(fd) == 0;
}

bool sparse_copy(const char *from, const char *to)
{
    WAITING_FOR(to);
    char target[PATH_MAX] = "";
    struct stat status;
    struct sparse source = {.fd = -1};
    int fd = -1;
    bool copied = file_lstat(from, &status) == 0;
    if (copied && S_ISLNK(status.st_mode))
        copied = file_readlink(from, target, sizeof target - 1) >= 0 && file_symlink(target, to) == 0;
    else if (copied)
        copied = sparse_begin(&source, open_plainly(from), from) &&
                 (fd = file_create(to, O_WRONLY | O_EXCL | O_CLOEXEC, status.st_mode & 0777)) >= 0 &&
                 copy_contents(&source, from, fd);
    file_close(&source.fd);
    file_close(&fd);
    if (copied)
        file_set_time(to, file_time(&status));
    return copied;
}

static bool same_target(const char *first, const char *second)
{
    char targets[2][PATH_MAX] = {"", ""};
    return file_readlink(first, targets[0], PATH_MAX - 1) > 0 &&
           file_readlink(second, targets[1], PATH_MAX - 1) > 0 && text_equal(targets[0], targets[1]);
}

/* Whether the other file has the same bytes wherever the first has data. */
static bool has_data_of(const char *path, const char *other_path, bool *had_holes)
{
    char blocks[2][BLOCK];
    struct sparse file;
    int other = open_plainly(other_path);
    bool same = sparse_begin(&file, open_plainly(path), path);
    *had_holes = !file.data_end;
    for (ssize_t got = 1; same && got;) {
        got = sparse_read(&file, path, blocks[0], BLOCK);
        WAITING_FOR(other_path);
        same = got >= 0 && pread(other, blocks[1], (size_t)got, (off_t)file.at - got) == got &&
               memcmp(blocks[0], blocks[1], (size_t)got) == 0;
    }
    file_close(&file.fd);
    file_close(&other);
    return same;
}

bool sparse_equal(const char *first, const char *second)
{
    struct stat a, b;
    bool holes;
    if (file_lstat(first, &a) < 0 || file_lstat(second, &b) < 0)
        return false;
    if (S_ISLNK(a.st_mode))
        return same_target(first, second);
    return S_ISREG(a.st_mode) && S_ISREG(b.st_mode) && a.st_size == b.st_size &&
           has_data_of(first, second, &holes) && (!holes || has_data_of(second, first, &holes));
}
