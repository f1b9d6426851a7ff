/* Serves the job's control socket, for --ps, --kill and the like. */
#ifndef COORDINATOR_CONTROL_SERVER_H
#define COORDINATOR_CONTROL_SERVER_H

#include "coordinator/records.h"

void control_server_open(const struct records *records);
/* A process of the job could not be ended, so --kill must not succeed. */
void control_server_note_survivor(void);
/* Answers those who wait for the job's end. */
void control_server_close(void);
bool control_server_written(void);

#endif
