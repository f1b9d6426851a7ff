/*
 * The front's start-up: from main until the head's agent is forked. It reads and opens files, whose results
 * it needs in its own memory, so it cannot leave them to a helper. A watchdog thread therefore answers for
 * the job meanwhile. It obeys the signals that end a job, --timeout and --kill, and names the path that
 * start-up waits for.
 */
#ifndef FRONT_STARTUP_H
#define FRONT_STARTUP_H

#include <signal.h>

#include "plan/plan.h"

/* Blocks the signals that end a job, and starts the watchdog. */
void startup_begin(void);
/* Takes the name and --timeout from a plan that is still being read. */
void startup_set_options(const struct plan *plan);
/* Makes the control socket, and returns its listener or -1. */
int startup_list_job(void);
const char *startup_job_id(void);
/*
 * Blocks the signals that the front handles, and returns them. Those that were ignored at the start, as under
 * nohup, stay ignored.
 */
const sigset_t *startup_take_signals(void);

/* Ends the watch, and returns what is left of --timeout. */
uint64_t startup_finish(void);
/* Ends the watch when no job follows, and takes back the listing. */
void startup_cancel(void);

/* Dies by the signal, so that a shell's loop stops too. Pid 1 cannot, and the call then returns. */
void die_by(int number);

#endif
