/* libc's calls on a path, each with its note for base/helper.h. */
#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int file_open(const char *path, int flags)
{
    WAITING_FOR(path);
    return open(path, flags);
}

int file_create(const char *path, int flags, mode_t mode)
{
    WAITING_FOR(path);
    return open(path, flags | O_CREAT, mode);
}

DIR *file_opendir(const char *path)
{
    WAITING_FOR(path);
    return opendir(path);
}

int file_stat(const char *path, struct stat *status)
{
    WAITING_FOR(path);
    return stat(path, status);
}

int file_lstat(const char *path, struct stat *status)
{
    WAITING_FOR(path);
    return lstat(path, status);
}

int file_statvfs(const char *path, struct statvfs *mount)
{
    WAITING_FOR(path);
    return statvfs(path, mount);
}

int file_access(const char *path, int how)
{
    WAITING_FOR(path);
    return access(path, how);
}

int file_chdir(const char *path)
{
    WAITING_FOR(path);
    return chdir(path);
}

int file_chmod(const char *path, mode_t mode)
{
    WAITING_FOR(path);
    return chmod(path, mode);
}

int file_mkdir(const char *path, mode_t mode)
{
    WAITING_FOR(path);
    return mkdir(path, mode);
}

int file_rmdir(const char *path)
{
    WAITING_FOR(path);
    return rmdir(path);
}

int file_unlink(const char *path)
{
    WAITING_FOR(path);
    return unlink(path);
}

int file_link(const char *existing, const char *path)
{
    WAITING_FOR(path);
    return link(existing, path);
}

int file_symlink(const char *target, const char *path)
{
    WAITING_FOR(path);
    return symlink(target, path);
}

ssize_t file_readlink(const char *path, char *target, size_t size)
{
    WAITING_FOR(path);
    return readlink(path, target, size);
}

int file_rename(const char *old, const char *path)
{
    WAITING_FOR(path);
    return rename(old, path);
}

int file_set_time_at(int directory, const char *name, int64_t time)
{
    enum { SECOND = 1000 * 1000 * 1000 };
    int64_t nanoseconds = (time % SECOND + SECOND) % SECOND;
    struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {.tv_sec = (time_t)((time - nanoseconds) / SECOND), .tv_nsec = (long)nanoseconds}};
    return utimensat(directory, name, times, AT_SYMLINK_NOFOLLOW);
}

int file_set_time(const char *path, int64_t time)
{
    WAITING_FOR(path);
    return file_set_time_at(AT_FDCWD, path, time);
}

char *file_realpath(const char *path)
{
    WAITING_FOR(path);
    return realpath(path, NULL);
}

ssize_t file_read_some(int fd, const char *name, void *bytes, size_t size)
{
    WAITING_FOR(name);
    return read(fd, bytes, size);
}
