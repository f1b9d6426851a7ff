/*
 * Removing files without waiting for them. They are shared among helpers, by the directory that holds them,
 * so one dead file server holds up neither the caller nor the others.
 */
#ifndef COMMON_REMOVAL_H
#define COMMON_REMOVAL_H

#include "base/helper.h"
#include "base/text.h"

enum {
    REMOVAL_STEP = 5,
    REMOVAL_TIMEOUT = 120 * 1000,
    HURRIED_REMOVAL_TIMEOUT = 5000, /* once the job has been ended by a signal */
};

/* A zeroed removal is over. */
struct removal {
    struct removal_part *parts;
    size_t count;
    uint32_t waited;
    struct strings problems; /* a message for each thing that stays; the caller frees them */
};

/* `remove` runs in a helper, and returns NULL or a message. A further call starts helpers of its own. */
void removal_start(struct removal *removal, const struct strings *paths, char *(*remove)(const char *path));
/* Call it every REMOVAL_STEP milliseconds until it returns true, which it does soon after `timeout`. */
bool removal_over(struct removal *removal, uint32_t timeout);
/* Blocks until it is over, for a few seconds at most, and drops the problems. */
void removal_wait(struct removal *removal);

#endif
