/*
 * The control socket of a job that has no agent yet, as it is starting or queued. Such a job can only be
 * listed and ended.
 */
#ifndef FRONT_EARLY_CONTROL_H
#define FRONT_EARLY_CONTROL_H

#include "base/text.h"

/*
 * Milliseconds that a caller gets to send its request. It may first connect to many other jobs, on a machine
 * that is busy with the ending of those before.
 */
enum { EARLY_REQUEST_TIMEOUT = 1000 };

/*
 * Once the caller is readable or its time is up: answers it and hangs up, and does not wait. `about` is the
 * job's row for --jobs, and is freed. Returns the signal by which the caller wants the job ended, or 0.
 */
int early_control_serve(int fd, struct strings *about);

#endif
