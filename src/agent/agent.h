/*
 * The agent: one vertex of the tree. Orders come from above, are passed on to the children and obeyed here.
 * Reports go up. On the head, "above" is the coordinator in the same process.
 */
#ifndef AGENT_AGENT_H
#define AGENT_AGENT_H

#include "agent/core/self.h"

/* Takes the process's signals, and starts the keeper. */
void agent_start(const struct agent *self);
void agent_receive(const struct frame *frame);
/* Suspends the subtree, or lets it go on, apart from what was ordered. */
void agent_hold(bool held);
/* Nobody is above any more: ends the subtree, dropping its output. MSG_DONE is still reported. */
void agent_abandon(void);

#endif
