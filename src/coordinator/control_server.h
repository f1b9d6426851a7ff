/* Serves the job's control socket, for --ps, --kill and the like. It is a client of the machine. */
#ifndef COORDINATOR_CONTROL_SERVER_H
#define COORDINATOR_CONTROL_SERVER_H

#include "plan/attempt.h"

void control_server_open(struct attempt *attempt);
/* Takes MSG_STAGED. */
void control_server_note_staged(uint32_t node, const char *directory);
/* The attempt is over. Answers those who wait for the job's end; new callers wait for the next attempt. */
void control_server_close(void);
/* Writes what it can, and returns whether every answer has left. */
bool control_server_written(void);

#endif
