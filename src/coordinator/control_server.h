/* Serves the job's control socket, for --ps, --kill and the like. */
#ifndef COORDINATOR_CONTROL_SERVER_H
#define COORDINATOR_CONTROL_SERVER_H

#include "coordinator/records.h"

void control_open(const struct census *census);
/* A process of the job could not be ended, so --kill must not succeed. */
void control_note_survivor(void);
/* Answers those who wait for the job's end. */
void control_close(void);
bool control_written(void);

#endif
