/* --jobs, --ps, --stacks, --signal, --suspend, --resume and --kill: the callers of jobs' control sockets. */
#ifndef LAUNCHER_COMMANDS_H
#define LAUNCHER_COMMANDS_H

#include "launcher/plan.h"

/* Returns the exit status: 1 if JOB names none, or if a job did not do it. */
int commands_main(const struct plan *plan);

#endif
