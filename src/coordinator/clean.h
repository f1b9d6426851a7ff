/* --clean: has the agent of every host remove what dead jobs have left. It is a client of the machine. */
#ifndef COORDINATOR_CLEAN_H
#define COORDINATOR_CLEAN_H

/* Once every node has joined or failed to. It prints a table, and ends the job. */
void clean_begin(void);

#endif
