/* The MPI service's hands: the ranks' PMI sockets, the PMIx listener, and its messages along the tree. */
#ifndef AGENT_RANKS_PMI_SOCKETS_H
#define AGENT_RANKS_PMI_SOCKETS_H

#include "agent/ranks/table.h"
#include "pmi/service.h"
#include "transport.h"

void pmi_sockets_start(void);
struct service *pmi_sockets_service(void);
/* The world must last as long as the agent. */
void pmi_sockets_add_world(const struct world *world);
/* On the head, before pmi_sockets_start: who decides when a barrier has lost a member. See pmi/service.h. */
void pmi_sockets_judge_with(bool (*judge)(uint32_t proc));

/* Returns the rank's end of its PMI socket, or -1 with errno. */
int pmi_sockets_connect(struct rank *rank);
/* Reads what a dead rank had sent, and closes. Returns whether it left MPI unfinished. */
bool pmi_sockets_drain(struct rank *rank);
void pmi_sockets_gone(uint32_t proc);
/* The nodes below this one have changed. */
void pmi_sockets_rerouted(void);

void pmi_sockets_from_parent(struct reader message);
void pmi_sockets_from_child(struct reader message);
void pmi_sockets_dead(struct frame *frame);
void pmi_sockets_spawned(struct frame *frame);

#endif
