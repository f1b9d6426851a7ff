/* What the start and the end of a rank mean for the job. */
#ifndef COORDINATOR_RANKS_H
#define COORDINATOR_RANKS_H

#include "coordinator/state.h"

/* Counts the live ranks of a lost node as failed. */
void ranks_lose(struct machine *machine, uint32_t node);

/*
 * ranks_on_late takes an exit in a job that is ending already, and ranks_on_leave takes EVENT_LEFT_BARRIER.
 */
event_handler ranks_on_start, ranks_on_exit, ranks_on_late, ranks_on_abort, ranks_on_leave,
    ranks_on_slow_barrier;

#endif
