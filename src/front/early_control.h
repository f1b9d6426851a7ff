/* The control socket of a job that has no agent yet, as it is starting or queued. It can only be listed and
 * ended. */
#ifndef FRONT_EARLY_CONTROL_H
#define FRONT_EARLY_CONTROL_H

#include "base/text.h"

/*
 * Answers one caller and hangs up. `about` is the job's row for --jobs, and is freed. Returns the signal by
 * which the caller wants the job ended, or 0.
 */
int early_control_serve(int fd, struct strings *about);

#endif
