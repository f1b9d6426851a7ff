#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/digest.h"

bool file_read_fd(int fd, struct buffer *contents, size_t limit)
{
    for (size_t total = 0; total <= limit;) {
        size_t step = GREATER(total, 2048);
        ssize_t got = read(fd, buffer_room(contents, step), step);
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got == 0;
        contents->size += (size_t)got;
        total += (size_t)got;
    }
    errno = EFBIG;
    return false;
}

bool file_read_as(const char *path, const char *name, struct buffer *contents, size_t limit)
{
    WAITING_FOR(name);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool done = fd >= 0 && file_read_fd(fd, contents, limit);
    file_close(&fd);
    return done;
}

bool file_read(const char *path, struct buffer *contents, size_t limit)
{
    return file_read_as(path, path, contents, limit);
}

bool file_write(int fd, const void *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        ssize_t wrote = write(fd, (const char *)bytes + at, size - at);
        if (wrote < 0 && errno != EINTR)
            return false;
        at += (size_t)GREATER(wrote, 0);
    }
    return true;
}

void file_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

int64_t file_time(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 + (uint64_t)status->st_mtim.tv_nsec);
}

uint64_t file_stamp(const struct stat *status)
{
    uint64_t facts[] = {status->st_ino,
                        status->st_mode,
                        (uint64_t)status->st_size,
                        (uint64_t)file_time(status),
                        (uint64_t)status->st_ctim.tv_sec,
                        (uint64_t)status->st_ctim.tv_nsec};
    struct digest digest = {0};
    digest_add(&digest, facts, sizeof facts);
    return digest_end(digest).high | 1;
}

/* A lease is refused for a file that is open for writing. File servers refuse it for other reasons too. */
bool file_has_writer(int fd, const char *name)
{
    WAITING_FOR(name);
    if (fcntl(fd, F_SETLEASE, F_RDLCK) < 0)
        return errno == EAGAIN && !file_may_hang(fd, name);
    fcntl(fd, F_SETLEASE, F_UNLCK);
    return false;
}

static bool is_dot(const char *name)
{
    return text_equal(name, ".") || text_equal(name, "..");
}

void file_raise_limit(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

bool file_is_in_memory(int fd, const char *name)
{
    enum { TMPFS = 0x01021994 };
    struct statfs system;
    WAITING_FOR(name);
    /* ramfs, the root of many boards, reports no blocks. */
    return fstatfs(fd, &system) == 0 && (system.f_type == TMPFS || !system.f_blocks);
}

bool file_may_hang(int fd, const char *name)
{
    /* From statfs(2): tmpfs, ramfs, ext2 to ext4, XFS, Btrfs, F2FS, ZFS, UBIFS, FAT and overlayfs. */
    static const uint32_t local[] = {0x01021994, 0x858458f6, 0xef53,     0x58465342, 0x9123683e,
                                     0xf2f52010, 0x2fc12fc1, 0x24051905, 0x4d44,     0x794c7630};
    struct stat status;
    struct statfs system;
    WAITING_FOR(name);
    if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
        fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < COUNT(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return false;
    return true;
}

bool file_has_true_ctime(int fd, const char *name)
{
    enum { FAT = 0x4d44 };
    struct statfs system;
    WAITING_FOR(name);
    return !file_may_hang(fd, name) && !file_is_in_memory(fd, name) && fstatfs(fd, &system) == 0 &&
           system.f_type != FAT;
}

char *file_path_of(int fd, const char *otherwise)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return text_copy(readlink(link, path, sizeof path - 1) > 0 && *path == '/' ? path : otherwise);
}

bool file_list(const char *directory, struct strings *names)
{
    WAITING_FOR(directory);
    DIR *stream = file_opendir(directory);
    if (!stream)
        return false;
    for (struct dirent *entry; (entry = readdir(stream));)
        if (!is_dot(entry->d_name))
            strings_add(names, entry->d_name);
    closedir(stream);
    return true;
}

struct tree_removal {
    struct buffer path; /* of the entry at hand */
    char *problem;
};

static bool remove_entry(struct tree_removal *removal, int parent, const char *name);

static void remove_or_note(struct tree_removal *removal, int parent, const char *name)
{
    if (remove_entry(removal, parent, name) || removal->problem)
        return;
    const char *why = errno == EBUSY ? "it is a mount point" : strerror(errno);
    removal->problem = text_format("cannot remove %s: %s", buffer_text(&removal->path), why);
}

static void remove_contents(struct tree_removal *removal, DIR *stream)
{
    size_t size = removal->path.size;
    for (struct dirent *entry; (entry = readdir(stream));) {
        if (is_dot(entry->d_name))
            continue;
        put_format(&removal->path, "/%s", entry->d_name);
        remove_or_note(removal, dirfd(stream), entry->d_name);
        removal->path.size = size;
    }
}

/*
 * Only a directory that rmdir has called "not empty" is entered. For a mount point rmdir gives EBUSY first,
 * also for a bind mount of the same device, and without a word to the file system that is mounted there.
 */
static bool remove_entry(struct tree_removal *removal, int parent, const char *name)
{
    WAITING_FOR(buffer_text(&removal->path));
    if (unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return true;
    if (errno == ENOTDIR)
        return unlinkat(parent, name, 0) == 0 || errno == ENOENT;
    struct stat status;
    if ((errno != ENOTEMPTY && errno != EEXIST) || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (S_ISDIR(status.st_mode) && (status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, 0);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        file_close(&fd);
        return false;
    }
    remove_contents(removal, stream);
    closedir(stream);
    return unlinkat(parent, name, AT_REMOVEDIR) == 0 || errno == ENOENT;
}

char *file_remove_tree(const char *path)
{
    struct tree_removal removal = {0};
    put_text(&removal.path, path);
    remove_or_note(&removal, AT_FDCWD, path);
    buffer_free(&removal.path);
    return removal.problem;
}

char *file_find_program(const char *name, const char *directories)
{
    int error = ENOENT;
    for (const char *at = strchr(name, '/') ? "" : directories;; at++) {
        int size = (int)strcspn(at, ":");
        char *path = text_format("%.*s%s%s", size, at, size ? "/" : "", name);
        struct stat status;
        bool exists = file_stat(path, &status) == 0;
        bool runs = exists && S_ISREG(status.st_mode) && file_access(path, X_OK) == 0;
        if (runs)
            return path;
        if (exists)
            error = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
        else if (errno == EACCES && !size)
            error = EACCES;
        free(path);
        at += size;
        if (!*at)
            break;
    }
    errno = error;
    return NULL;
}

bool file_is_program(const char *name, const char *suffix)
{
    const char *path = getenv("PATH");
    char *directories = text_format("%s%s", path ? path : "", suffix);
    char *program = file_find_program(name, directories);
    bool found = program;
    free(directories);
    free(program);
    return found;
}
