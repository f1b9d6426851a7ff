/* Whole files and directory trees. Failures return false and leave errno. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/text.h"

/* Appends what is left of a file, without seeking; EFBIG if that is more than `limit` bytes. */
bool file_read_fd(int fd, struct buffer *contents, size_t limit);
bool file_read(const char *path, struct buffer *contents, size_t limit);
/* Blocks until all is written. */
bool file_write(int fd, const void *bytes, size_t size);
/* Closes `*fd` unless it is -1, and makes it -1. Keeps errno. */
void file_close(int *fd);
/* Lets this process open as many files as its hard limit allows. */
void file_raise_limit(void);
/* Whether it lies on tmpfs or ramfs, where a write through mmap may change none of a file's times. */
bool file_is_in_memory(int fd);
/* Adds the names in a directory, but for . and .. */
bool file_list(const char *directory, struct strings *names);
/*
 * Removes as much of a tree as it can, without following links or entering mounts. Returns NULL, or a message
 * to free about the first thing that stays. This and file_find_program give their paths to helper_waits_for.
 */
char *file_remove_tree(const char *path);
/* Seeks a program as a shell does, in directories joined by ':'. Returns its path, or NULL with errno. */
char *file_find_program(const char *name, const char *directories);
/* Whether there is such a program in the directories of PATH with `suffix` after it. */
bool file_is_program(const char *name, const char *suffix);

#endif
