/*
 * Starts worlds, one at a time: the command line's, then those that ranks spawn. A world waits for its nodes
 * and files where it must, and is done once each of its ranks has started or failed to.
 */
#ifndef COORDINATOR_WORLDS_H
#define COORDINATOR_WORLDS_H

#include "coordinator/state.h"

/* Queues the command line's world. */
void worlds_start(struct machine *machine);
/* For advance(): takes the first pending world one stage further. Returns false if it has to wait. */
bool worlds_step(struct machine *machine);

event_handler worlds_spawn, worlds_staged;

void worlds_free(struct machine *machine);

#endif
