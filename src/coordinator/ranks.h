/* What the start and the end of a rank mean for the job. */
#ifndef COORDINATOR_RANKS_H
#define COORDINATOR_RANKS_H

#include "coordinator/state.h"

/* Counts the live ranks of a lost node as failed. */
void ranks_lose(struct machine *machine, uint32_t node);

/* ranks_late_exit is for a job that is ending already. */
event_handler ranks_running, ranks_exit, ranks_late_exit, ranks_aborted, ranks_left, ranks_stalled;

#endif
