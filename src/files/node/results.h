/* In the keeper: finding what the ranks have made, changed or removed, in the staged and the shipped files.
 */
#ifndef FILES_NODE_RESULTS_H
#define FILES_NODE_RESULTS_H

#include <time.h>

#include "base/text.h"

struct results {
    /* Of files/wire/fetch.h. In the place of FETCH_DATA and FETCH_CLOSE, a file's path here follows its
     * record. */
    struct buffer records;
    uint32_t files; /* links included */
    uint64_t bytes;
    bool beside_shipped; /* some are under SHIPPED_ROOT */
    char *problem;       /* about the first thing that could not be read, or NULL */
    char *warning;       /* about what is neither a file, a directory nor a link, or NULL */
};

/*
 * Notes what the staged directory holds before the first rank starts. So that no later change can be missed,
 * that takes a tick of the file system's clock, and on tmpfs a read of each file.
 */
void results_note_staged(const char *directory);
/* What has changed since then, or since the last set that was accepted. If the ranks `go_on`, it is noted as
 * above. */
struct results results_find(bool go_on);
/* The head has stored what was last found. */
void results_accept(void);
/*
 * Adds all that a dead job's staged directory holds, and what was written beside its shipped files after
 * `held_since`, as the contents of the folder `names`.
 */
void results_add_kept(struct results *results, const char *directory, const struct timespec *held_since,
                      const struct strings *names);
void results_free(struct results *results);
/* Opens a result, also one that its owner may not read. -1 with errno. */
int results_open(const char *path);

#endif
