/* --clean: an errand that starts an agent on every host, and removes what dead jobs have left. */
#ifndef LAUNCHER_CLEANUP_H
#define LAUNCHER_CLEANUP_H

#include "launcher/census.h"

/* Once every node has joined or failed to. It ends the job when it is done. */
void cleanup_begin(struct census *census);

#endif
