/* --clean: an errand that starts an agent on every host, and removes what dead jobs have left. */
#ifndef COORDINATOR_CLEAN_H
#define COORDINATOR_CLEAN_H

#include "coordinator/records.h"

/* Once every node has joined or failed to. It ends the job when it is done. */
void clean_begin(struct records *records);

#endif
