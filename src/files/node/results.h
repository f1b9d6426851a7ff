/* In the keeper: finding what the ranks have made or changed in the staged directory. */
#ifndef FILES_NODE_RESULTS_H
#define FILES_NODE_RESULTS_H

#include "base/buffer.h"

struct results {
    struct buffer records; /* of files/wire/fetch.h, but without FETCH_DATA and FETCH_CLOSE */
    uint32_t files;        /* links included */
    uint64_t bytes;
    char *problem; /* about the first thing that could not be read, or NULL */
    char *warning; /* about what is neither a file, a directory nor a link, or NULL */
};

/*
 * Notes what the directory holds before the first rank starts. With `exact` no later change can be missed,
 * which takes a tick of the file system's clock, and on tmpfs a read of each file.
 */
void results_note_staged(const char *directory, bool exact);
/* Handed over. */
struct results results_find(void);
/* Opens a result, also one that its owner may not read. -1 with errno. */
int results_open(const char *path);

#endif
