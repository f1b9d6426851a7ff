/* The MPI service's hands: the ranks' PMI sockets, the PMIx listener, and its messages along the tree. */
#ifndef AGENT_RANKS_PMI_SOCKETS_H
#define AGENT_RANKS_PMI_SOCKETS_H

#include "agent/ranks/start.h"
#include "pmi/service.h"

void clients_start(void);
struct service *clients_service(void);
/* The world must last as long as the agent. */
void clients_add_world(const struct world *world);
/* On the head, before clients_start: who decides when a barrier has lost a member. See pmi/service.h. */
void clients_judge_with(bool (*judge)(uint32_t proc));

/* Returns the rank's end of its PMI socket, or -1 with errno. */
int clients_connect(struct rank *rank);
/* Reads what a dead rank had sent, and closes. Returns whether it left MPI unfinished. */
bool clients_hear_out(struct rank *rank);
void clients_gone(uint32_t proc);

void clients_from_parent(struct reader message);
void clients_from_child(struct reader message);
void clients_dead(struct frame *frame);
void clients_spawned(struct frame *frame);

#endif
