/*
 * Removing files without waiting for them. They are shared among helpers, by the directory that holds them,
 * so one dead file server holds up neither the caller nor the others.
 */
#ifndef COMMON_REMOVAL_H
#define COMMON_REMOVAL_H

#include "base/loop.h"
#include "base/text.h"

/* Milliseconds for a whole removal. */
enum {
    REMOVAL_TIMEOUT = 120 * 1000,
    HURRIED_REMOVAL_TIMEOUT = 5000, /* once the job has been ended by a signal */
};

/* A zeroed removal is idle. */
struct removal {
    struct removal_part **parts;
    size_t count;
    struct strings problems;
    /* Gets a message for each thing that stays. */
    void (*done)(const struct strings *problems);
    struct timer review;
};

/* `remove` runs in a helper, and returns NULL or a message. A further call starts helpers of its own. */
void removal_add(struct removal *removal, const struct strings *paths, char *(*remove)(const char *path));
/*
 * Calls `done` from the loop once all helpers have ended, which is within `timeout`. It may be called
 * again.
 */
void removal_await(struct removal *removal, uint32_t timeout, void (*done)(const struct strings *problems));

#endif
