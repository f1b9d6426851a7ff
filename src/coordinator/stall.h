/*
 * --stall-timeout, and the stacks of --get-stack-traces. Output costs the machine nothing: only when the time
 * is up does it ask the nodes how long their ranks have been silent, and then it waits for the rest.
 */
#ifndef COORDINATOR_STALL_H
#define COORDINATOR_STALL_H

#include "coordinator/state.h"

/* Starts, stops or serves the clock, as the job's state asks. */
void stall_step(struct machine *machine);
/* Says the answers to MSG_STACKS, grouped. */
void stall_say_stacks(struct machine *machine, const struct answers *answers);

#endif
