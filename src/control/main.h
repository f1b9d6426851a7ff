/*
 * --jobs, --ps, --stacks, --signal, --suspend, --resume and --kill: the client of the jobs' control sockets.
 */
#ifndef CONTROL_MAIN_H
#define CONTROL_MAIN_H

#include "plan/plan.h"

/* Returns the exit status: 1 if JOB names none, or if a job did not do it. */
int control_main(const struct plan *plan);

#endif
