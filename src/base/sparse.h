/* Reading, copying and comparing files with their holes. Failures leave errno. */
#ifndef BASE_SPARSE_H
#define BASE_SPARSE_H

#include "base/file.h"

/* A file that is being read. Once a read has returned 0, `at` is its size. */
struct sparse {
    int fd; /* -1 if it is closed */
    struct stat status;
    uint64_t at, data_end;
    uint64_t end; /* the caller may lower it, to cut off a file that grows */
};

/* Takes a descriptor, or -1 from an open that has failed. False if the file cannot be read; then it is
 * closed. */
bool sparse_begin(struct sparse *file, int fd, const char *name);
/* Passes over a hole, and reads the bytes that end at `at` afterwards. */
ssize_t sparse_read(struct sparse *file, const char *name, void *bytes, size_t most);
/* Blocks until all is written. What is left out before the offset becomes a hole. */
bool sparse_write(int fd, uint64_t offset, struct reader bytes);

/* Makes a new file or link like `from`, with its mode and time, and syncs it. */
bool sparse_copy(const char *from, const char *to);
/* Whether two files have the same bytes, or two links the same target. If in doubt, they have not. */
bool sparse_equal(const char *first, const char *second);

#endif
