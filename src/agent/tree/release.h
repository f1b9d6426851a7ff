/*
 * Letting go of a child: hanging up on it, and waiting until nothing of its subtree can be alive. That is so
 * once it has said so, or once the time has passed that it needs to end by itself. The end of its remote
 * shell proves nothing, but that shell must be gone too.
 */
#ifndef AGENT_TREE_RELEASE_H
#define AGENT_TREE_RELEASE_H

#include "agent/tree/login.h"
#include "transport.h"

struct release {
    /* The owner sets the first three members. */
    struct login *login;
    struct link *link;
    void (*on_gone)(struct login *login);

    struct timer deadline, ending;
};

/*
 * Gives the child end of file on each lane, and goes on reading. After `patience` milliseconds the remote
 * shell is killed and the link closed. A later call sets that time anew.
 */
void release_start(struct release *release, uint64_t patience);
/* The subtree may need so many more milliseconds to end. An earlier call's longer time stands. */
void release_await(struct release *release, uint64_t milliseconds);
uint64_t release_time_left(const struct release *release);
/* The subtree has said that it is clean. */
void release_reported(struct release *release);
/* For when a lane or the remote shell has ended. Calls on_gone if nothing is left to wait for. */
void release_check(struct release *release);

#endif
