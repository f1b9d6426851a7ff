/*
 * The agent: one vertex of the tree. Orders come from above, are passed on to the children and obeyed here.
 * Reports go up. On the head, "above" is the coordinator in the same process.
 */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include "agent/core/self.h"

/* Takes the process's signals, and starts the keeper. */
void agent_start(const struct agent *self);
/* Takes a frame from the parent. */
void agent_receive(const struct frame *frame);
/* Suspends the subtree, for a frozen head or a lease that has run out, or ends that. MSG_SUSPEND is apart. */
void agent_hold(bool held);
/* The parent is gone: ends the subtree, and drops its output. MSG_DONE is still reported. */
void agent_abandon(void);

#endif
