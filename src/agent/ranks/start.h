/* The ranks of this node: starting them, a few at a time, and reporting how they end. */
#ifndef AGENT_RANKS_START_H
#define AGENT_RANKS_START_H

#include <sys/types.h>

#include "transport.h"

void ranks_add_world(struct frame *frame);
/* Takes the body of MSG_CANCEL. Those procs that are still queued will not start. */
void ranks_cancel(struct reader range);
void ranks_cancel_all(void);

/* The keeper reports these. */
void ranks_started(uint32_t proc, pid_t pid);
void ranks_ended(uint32_t proc, struct rank_exit exit);

#endif
