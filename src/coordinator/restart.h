/* Whether another attempt follows a failure: a restart, or the same launch without some hosts or after a
 * wait. */
#ifndef COORDINATOR_RESTART_H
#define COORDINATOR_RESTART_H

#include "coordinator/state.h"

/* Whether a launch in which hosts fail is tried again. Then no rank starts until every host has answered. */
bool restart_retries_launch(const struct machine *machine);
/* Whether the user has been told that the job waits for hosts, so that a failed login is no news. */
bool restart_is_waiting(const struct machine *machine);
/* Whether a failure would be followed by another attempt. Until a rank has started, that costs no restart. */
bool restart_is_due(const struct machine *machine);
/* Once a failed attempt is clean: says what follows, and sets `next` and `next_at`. NEXT_NONE is for nothing.
 */
void restart_decide(struct machine *machine);
/* Just before the first world starts. */
void restart_end_wait(struct machine *machine);
/* Fills in what the next attempt must know, and forgets the losses of hosts that it is to try again. */
void restart_hand_over(struct machine *machine, struct outcome *outcome);

event_handler restart_unfed;

#endif
