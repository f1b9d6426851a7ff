/* Suspension, and the clock of --timeout, which stands while the job is suspended. */
#ifndef COORDINATOR_SUSPEND_H
#define COORDINATOR_SUSPEND_H

#include "coordinator/orders.h"

/* Takes over the suspension and the time that the last attempt left. */
void suspend_start(struct machine *machine);
/* Stops the ranks for a set, or lets them go on unless the user has suspended the job. */
void suspend_pause(struct machine *machine, bool paused, order_follow_up *then);
/* Tells a node that the head has just started. */
void suspend_replay(struct machine *machine, uint32_t node);
uint64_t suspend_time_left(const struct machine *machine);
void suspend_clock_has_run_out(struct machine *machine);

event_handler suspend_command, suspend_front;

#endif
