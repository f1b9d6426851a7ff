/*
 * The coordinator: the job's one state machine, in the head's agent. It decides what each failure means,
 * what the status is, and whether another attempt follows.
 *
 *   STARTING -> RUNNING -> ENDING -> FENCING (only before a restart) -> LEAVING
 */
#ifndef COORDINATOR_MAIN_H
#define COORDINATOR_MAIN_H

#include "coordinator/orders.h"
#include "plan/attempt.h"

/* After a failed launch, other logins get so many milliseconds to fail too, and share the message. */
enum { GATHER = 1000 };

/* Runs in the process that the front has forked. */
_Noreturn void coordinator_main(struct attempt *attempt, int front);

enum failure {
    FAIL_AND_GO_ON, /* only the status changes */
    FAIL_BY_POLICY, /* as --on-failure says */
    FAIL_AT_LAUNCH, /* the same, after GATHER */
    FAIL_AND_END,   /* even under `continue` */
    FAIL_FOR_GOOD,  /* and no restart follows */
};

/* The first failure decides the status. */
void coordinator_fail(int status, enum failure how);
/* Ends the job with a signal, on the user's word. `done` may be NULL; it is told when the ranks have it. */
void coordinator_kill(int number, int status, void (*done)(void *, struct answers *), void *context);
/* A proc is no more. */
void coordinator_bury(uint32_t proc, int status, bool failed);
/* Every rank of the first world has started. */
void coordinator_launched(void);
/* Ends the job if nothing is left to run. */
void coordinator_review(void);
void coordinator_finish(void);
bool coordinator_ending(void);
const char *coordinator_state(void);

/* For the front, which opens the event log, and ends it if the head's agent cannot. */
/* In the front: opens the file, emptied. -1 after a message. */
int event_log_create(const char *path);
void event_log_open(const struct attempt *attempt);
void event_log_end(int status);

#endif
