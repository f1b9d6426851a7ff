/* How an attempt ends: the order to end, the status, the decision to restart, and the exit. */
#ifndef COORDINATOR_ENDING_H
#define COORDINATOR_ENDING_H

#include "coordinator/state.h"

/* After a failed launch, other logins get so many milliseconds to fail too, and share the message. */
enum { LOGIN_LINGER = 1000 };

/* What a failure does to the job, beside giving it a status. Each is more severe than the one before. */
enum severity {
    FAIL_AND_GO_ON,
    FAIL_BY_POLICY,  /* it ends, unless --on-failure is continue */
    FAIL_AT_LAUNCH,  /* the same, after LOGIN_LINGER */
    FAIL_AND_END,    /* it ends under every policy */
    FAIL_NO_RESTART, /* and is not started again */
};

void ending_fail(struct machine *machine, enum verdict_source source, int status, enum severity severity);
/* Nothing is left to run. */
void ending_normally(struct machine *machine);
/* Moves on from JOB_RESTARTING and JOB_DRAINING once their wait is over. */
void ending_step(struct machine *machine);

event_handler ending_by_user, ending_timeout, ending_orphaned, ending_query, ending_unsaved, ending_swept,
    ending_clean, ending_drained;

#endif
