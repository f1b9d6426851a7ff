#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/helper.h"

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

bool file_read(const char *path, struct buffer *contents, size_t limit)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    bool done = fd >= 0 && file_read_fd(fd, contents, limit);
    file_close(&fd);
    return done;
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

bool file_is_in_memory(int fd)
{
    enum { TMPFS = 0x01021994 };
    struct statfs system;
    /* ramfs, the root of many boards, reports no blocks. */
    return fstatfs(fd, &system) == 0 && (system.f_type == TMPFS || !system.f_blocks);
}

bool file_list(const char *directory, struct strings *names)
{
    DIR *stream = opendir(directory);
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
        helper_waits_for(buffer_text(&removal->path));
    }
}

/*
 * Only a directory that rmdir has called "not empty" is entered. For a mount point rmdir gives EBUSY first,
 * also for a bind mount of the same device, and without a word to the file system that is mounted there.
 */
static bool remove_entry(struct tree_removal *removal, int parent, const char *name)
{
    helper_waits_for(buffer_text(&removal->path));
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
    helper_waits_for(NULL);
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
        helper_waits_for(path);
        bool exists = stat(path, &status) == 0;
        bool runs = exists && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
        helper_waits_for(NULL);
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
