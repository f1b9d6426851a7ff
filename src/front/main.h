/*
 * The front: the pid that the user holds. It owns stdio and the terminal, relays signals, and returns the
 * status. For each attempt it forks the head's agent, which can see it stopped or killed.
 */
#ifndef FRONT_MAIN_H
#define FRONT_MAIN_H

#include "plan/plan.h"

/* Returns the exit status, unless it dies by the signal that ended the job. */
int front_main(struct plan *plan);

#endif
