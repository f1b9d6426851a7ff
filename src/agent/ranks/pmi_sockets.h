/*
 * Owns the sockets and timers of the MPI service in pmi/, and passes bytes in and out: the ranks' PMI
 * sockets, the PMIx listener, and the service's messages along the tree.
 */
#ifndef AGENT_RANKS_PMI_SOCKETS_H
#define AGENT_RANKS_PMI_SOCKETS_H

#include "agent/ranks/table.h"
#include "pmi/service.h"
#include "transport.h"

void pmi_sockets_start(void);
struct service *pmi_sockets_service(void);
/* The world must last as long as the agent. */
void pmi_sockets_add_world(const struct world *world);
/* On the head, before pmi_sockets_start: sets the service's `left_barrier` hook. */
void pmi_sockets_judge_with(bool (*judge)(uint32_t proc));

/* Returns the rank's end of its PMI socket, or -1 with errno. */
int pmi_sockets_connect(struct rank *rank);
/* Reads what a dead rank had sent, and closes. Returns whether it left MPI unfinished. */
bool pmi_sockets_drain(struct rank *rank);
/* A proc here or below has ended. */
void pmi_sockets_gone(uint32_t proc);
/* The nodes below this one have changed. */
void pmi_sockets_rerouted(void);

/* These take MSG_PMI from above and from below, MSG_DEAD and MSG_SPAWNED. */
void pmi_sockets_from_parent(struct reader message);
void pmi_sockets_from_child(struct reader message);
void pmi_sockets_dead(struct frame *frame);
void pmi_sockets_spawned(struct frame *frame);

#endif
