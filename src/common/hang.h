/* The messages about a file or a program that does not answer. */
#ifndef COMMON_HANG_H
#define COMMON_HANG_H

#include <stdint.h>

enum hang {
    /* On the head. */
    HANG_STILL_WAITING,
    HANG_GAVE_UP,
    HANG_CONTROL_SOCKET,
    HANG_JOB_LIST,
    HANG_QUEUE,
    HANG_SCONTROL,
    HANG_PYTHON,
    HANG_STAGE,
    HANG_FETCH,
    /* On any node. */
    HANG_ON_NODE,
    HANG_REMOTE_SHELL,
    HANG_BINARY,
    HANG_CACHE,
    HANG_LASTING_PLACE,
    HANG_REMOVAL,
    HANG_CLEAN,
    HANG_CLEAN_CACHE,
    HANG_GDB,
};

struct hang_facts {
    const char *path;      /* that has not answered */
    const char *subject;   /* what the work was about, for the messages that name that */
    uint32_t milliseconds; /* for which it was waited for, likewise */
};

/* Handed over. */
char *hang_message(enum hang hang, struct hang_facts facts);

#endif
