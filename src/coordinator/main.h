/*
 * The coordinator: the job's policy, in the head's agent. main.c turns the agent's reports into the events of
 * machine.h, and carries out the effects.
 */
#ifndef COORDINATOR_MAIN_H
#define COORDINATOR_MAIN_H

#include "plan/attempt.h"

/* Runs one attempt, in the process that the front has forked. `front` is the socket to the front. */
_Noreturn void coordinator_main(struct attempt *attempt, int front);

#endif
