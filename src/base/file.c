#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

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

static void remove_at(int parent, const char *name, const dev_t *device)
{
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    bool directory = S_ISDIR(status.st_mode);
    if (unlinkat(parent, name, directory ? AT_REMOVEDIR : 0) == 0 || !directory ||
        (device && *device != status.st_dev))
        return;
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        fchmodat(parent, name, S_IRWXU, 0);
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *stream = fd < 0 ? NULL : fdopendir(fd);
    if (!stream) {
        file_close(&fd);
        return;
    }
    for (struct dirent *entry; (entry = readdir(stream));)
        if (!is_dot(entry->d_name))
            remove_at(fd, entry->d_name, &status.st_dev);
    closedir(stream);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void file_remove_tree(const char *path)
{
    remove_at(AT_FDCWD, path, NULL);
}

char *file_find_program(const char *name, const char *directories)
{
    int error = ENOENT;
    for (const char *at = strchr(name, '/') ? "" : directories;; at++) {
        int size = (int)strcspn(at, ":");
        char *path = text_format("%.*s%s%s", size, at, size ? "/" : "", name);
        struct stat status;
        if (stat(path, &status) == 0) {
            if (S_ISREG(status.st_mode) && access(path, X_OK) == 0)
                return path;
            error = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
        } else if (errno == EACCES && !size) {
            error = EACCES;
        }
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
