/* --check: asks the agent of every host what a job would find there. It is a client of the machine. */
#ifndef COORDINATOR_CHECK_H
#define COORDINATOR_CHECK_H

#include <stdint.h>

/* Once every node has joined or failed to. It prints a table, and ends the job. */
void check_begin(void);
/* Adds a problem to the table. It may come before check_begin. */
void check_note_failure(uint32_t node, const char *problem);

#endif
