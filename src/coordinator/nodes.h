/* The policy for nodes: starting them, taking over logins from an inner node, and what a loss means. */
#ifndef COORDINATOR_NODES_H
#define COORDINATOR_NODES_H

#include "coordinator/state.h"

void nodes_start(struct machine *machine);
/* The host's node, which is started if it has none. */
uint32_t nodes_for_spawn(struct machine *machine, uint32_t host);
/* For advance(): no node is joining. */
void nodes_all_joined(struct machine *machine);

event_handler nodes_joined, nodes_lost, nodes_note;

#endif
