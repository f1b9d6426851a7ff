/* Suspension, and the clock of --timeout, which stands while the job is suspended. */
#ifndef COORDINATOR_SUSPEND_H
#define COORDINATOR_SUSPEND_H

#include "coordinator/state.h"

/* Takes over the suspension and the time that the last attempt left. */
void suspend_start(struct machine *machine);
/* Tells a node that the head has just started. */
void suspend_replay(struct machine *machine, uint32_t node);
uint64_t suspend_time_left(const struct machine *machine);
void suspend_clock_has_run_out(struct machine *machine);

event_handler suspend_command, suspend_front;

#endif
