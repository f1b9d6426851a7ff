/*
 * Files and directory trees. Failures leave errno. Each call that takes a path or a name notes it for
 * base/helper.h while it lasts, so a call that hangs can be named. `make lint` keeps other files from going
 * to libc's calls past these.
 */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include <dirent.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/helper.h"
#include "base/text.h"

/* These are libc's calls of the same names. file_create is open with O_CREAT. */
int file_open(const char *path, int flags);
int file_create(const char *path, int flags, mode_t mode);
DIR *file_opendir(const char *path);
int file_stat(const char *path, struct stat *status);
int file_lstat(const char *path, struct stat *status);
int file_statvfs(const char *path, struct statvfs *mount);
int file_access(const char *path, int how);
int file_chdir(const char *path);
int file_chmod(const char *path, mode_t mode);
int file_mkdir(const char *path, mode_t mode);
int file_rmdir(const char *path);
int file_unlink(const char *path);
int file_link(const char *existing, const char *path);
int file_symlink(const char *target, const char *path);
ssize_t file_readlink(const char *path, char *target, size_t size);
int file_rename(const char *old, const char *path);
char *file_realpath(const char *path); /* handed over */
/* A time of modification is in nanoseconds since 1970. A link's own is set, and not its target's. */
int64_t file_time(const struct stat *status);
int file_set_time(const char *path, int64_t time);
int file_set_time_at(int directory, const char *name, int64_t time);
/* A number, never 0, that changes with any change to the file, also one that its times were to hide. */
uint64_t file_stamp(const struct stat *status);
/* One read from the descriptor of the file `name`. */
ssize_t file_read_some(int fd, const char *name, void *bytes, size_t size);

/* Appends what is left of a file, without seeking; EFBIG if that is more than `limit` bytes. */
bool file_read_fd(int fd, struct buffer *contents, size_t limit);
bool file_read(const char *path, struct buffer *contents, size_t limit);
/* The same for a path in /proc that stands for the file `name`. */
bool file_read_as(const char *path, const char *name, struct buffer *contents, size_t limit);
/* Blocks until all is written. */
bool file_write(int fd, const void *bytes, size_t size);
/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void file_close(int *fd);
/* Whether a process may be writing the file. Its writes to a mapping need not show in the times. */
bool file_has_writer(int fd, const char *name);
/* Lets this process open as many files as its hard limit allows. */
void file_raise_limit(void);
/* Whether it lies on tmpfs or ramfs, where a write through mmap may change none of a file's times. */
bool file_is_in_memory(int fd, const char *name);
/* Whether it lies on a local disk that gives each change a new ctime. FAT and images such as squashfs do not.
 */
bool file_has_true_ctime(int fd, const char *name);
/*
 * Whether I/O on it can wait for a server: it is a file or directory, and not on a local disk or in
 * memory.
 */
bool file_may_hang(int fd, const char *name);
/* What the descriptor is open on, or else `otherwise`; handed over. It asks no file system. */
char *file_path_of(int fd, const char *otherwise);
/* Adds the names in a directory, but for . and .. */
bool file_list(const char *directory, struct strings *names);
/*
 * Removes as much of a tree as it can, without following links or entering mounts. Returns NULL, or a message
 * to free about the first thing that stays.
 */
char *file_remove_tree(const char *path);
/* Seeks a program as a shell does, in directories joined by ':'. Returns its path, or NULL with errno. */
char *file_find_program(const char *name, const char *directories);
/* Whether there is such a program in the directories of PATH with `suffix` after it. */
bool file_is_program(const char *name, const char *suffix);

#endif
