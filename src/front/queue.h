/* --queue, in the front: the job waits for its slots before an attempt, and meanwhile answers as "queued". */
#ifndef FRONT_QUEUE_H
#define FRONT_QUEUE_H

#include "plan/attempt.h"

/* During start-up: makes the job's place in the queue. False after a message. */
bool queue_enter(struct attempt *attempt);
/* Whether the job has yet to get slots, or has lost a host on which it held some. */
bool queue_is_due(const struct attempt *attempt);
/*
 * Runs the event loop until the plan has its slots, or until queue_stop. `end` is called with
 * the signal that a control command asks for, or with 0 after a message.
 */
void queue_wait(struct attempt *attempt, void (*end)(int signal));
void queue_stop(void);

#endif
