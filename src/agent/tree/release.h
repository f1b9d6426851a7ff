/*
 * Letting go of a child: hanging up on it, and waiting until nothing of its subtree can be alive. That is so
 * once it has said so, or once the time has passed that it needs to end by itself. The end of its remote
 * shell proves nothing, but that shell must be gone too.
 */
#ifndef AGENT_TREE_RELEASE_H
#define AGENT_TREE_RELEASE_H

#include "agent/tree/login.h"
#include "transport.h"

/* In each case the child gets end of file on its lanes, and we go on reading them. */
enum release_reason {
    RELEASE_FAILED,      /* its login has failed */
    RELEASE_UNWANTED,    /* the job is ending, and it has not been sent MSG_SETUP */
    RELEASE_DONE,        /* it has said MSG_DONE */
    RELEASE_CLOSED,      /* it is lost, and has learnt that or is about to */
    RELEASE_SILENT,      /* it is lost, and may be frozen */
    RELEASE_UNREACHABLE, /* it is lost, and its kernel does not answer */
};

struct release {
    /* The owner sets the first four members. */
    struct login *login;
    struct link *link;
    uint32_t count; /* of the nodes in the subtree */
    void (*on_gone)(struct login *login);

    bool begun;
    enum release_reason reason;
    struct timer deadline, ending;
};

/* A later call sets the deadline anew, at which the remote shell is killed and the link closed. */
void release_start(struct release *release, enum release_reason reason);
/* For when a lane or the remote shell of a released child has ended. Calls on_gone if that was the last. */
void release_check(struct release *release);

#endif
