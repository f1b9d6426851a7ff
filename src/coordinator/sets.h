/* Takes sets while the job runs, for --fetch-every and --fetch-now. The ranks are stopped while one arrives.
 */
#ifndef COORDINATOR_SETS_H
#define COORDINATOR_SETS_H

#include "coordinator/state.h"

/* Begins a set that is due, and ends the pause of one that the job's end has cut short. */
void sets_step(struct machine *machine);
/* When the next is due, or NEVER. */
uint64_t sets_deadline(const struct machine *machine);

event_handler sets_held, sets_asked, sets_arrived, sets_over;

#endif
