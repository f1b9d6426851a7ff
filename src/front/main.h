/*
 * The front: the pid that the user holds. It owns stdio and the terminal, relays signals, and returns the
 * status. For each attempt it forks the head's agent, which can see it stopped or killed.
 */
#ifndef FRONT_MAIN_H
#define FRONT_MAIN_H

#include "plan/plan.h"

/* For parse_command_line. If a job will run, it is listed and can be signalled from here on. */
void front_options_known(const struct plan *plan);
/* Returns the exit status, unless it dies by the signal that ended the job. */
int front_main(struct plan *plan);

#endif
