/* The coordinator's policy for nodes: starting them, stepping in for an inner node, and what a loss means. */
#ifndef COORDINATOR_NODES_H
#define COORDINATOR_NODES_H

#include "coordinator/records.h"
#include "transport.h"

void nodes_prepare(struct records *records);
void nodes_start(void);
/* The host's node; it is started if it has none. */
uint32_t nodes_for_spawn(uint32_t host);
/* These take MSG_JOINED and MSG_LOST. */
void nodes_joined(const struct frame *frame);
void nodes_lost(const struct frame *frame);
/* Says now what is being gathered about lost nodes, so that it comes before its consequences. */
void nodes_tell(void);
/* Counts the live ranks of lost nodes as failed. */
void nodes_bury_ranks(void);

uint32_t nodes_losses(void);
/* Milliseconds until every lost node must have ended its own ranks. */
uint64_t nodes_fence(void);

#endif
