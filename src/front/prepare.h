/* Fills in the attempt that the front hands to each head's agent that it forks. */
#ifndef FRONT_PREPARE_H
#define FRONT_PREPARE_H

#include "plan/attempt.h"

/* Fills in the job from the plan and from this process. False after a message. */
bool prepare_job(struct attempt *attempt, struct plan *plan);
/* Places the ranks, leaving out lost hosts, and draws new secrets. False after a message. */
bool prepare_attempt(struct attempt *attempt);

#endif
