/*
 * Letting go of a child: hanging up on it, and waiting until nothing of its subtree can be alive. That is so
 * once it has said so, or once the time has passed that it needs to end by itself. The end of its remote
 * shell proves nothing, but that shell must be gone too.
 */
#ifndef AGENT_TREE_RELEASE_H
#define AGENT_TREE_RELEASE_H

#include "agent/tree/login.h"
#include "agent/tree/release_state.h"
#include "transport.h"

struct release {
    /* The owner sets the first five members. */
    struct login *login;
    struct link *link;
    uint32_t count; /* of the nodes in the subtree */
    void (*on_gone)(struct login *login);
    enum release_state state; /* RELEASE_HELD at first */

    struct timer deadline, ending;
};

/* Returns whether the event counts in its state. Then the child is hung up on, and its waits are set anew. */
bool release_handle(struct release *release, enum release_event event);
/* For when a lane or the remote shell of a released child has ended. Calls on_gone if that was the last. */
void release_check(struct release *release);

#endif
