/* --check: an errand that starts an agent on every host, but no rank, and asks what a job would find. */
#ifndef COORDINATOR_CHECK_H
#define COORDINATOR_CHECK_H

#include "coordinator/records.h"

/* Once every node has joined or failed to. It ends the job when it is done. */
void check_begin(const struct records *records);
/* For the table; it may come before check_begin. */
void check_note_failure(const struct records *records, uint32_t node, const char *problem);

#endif
