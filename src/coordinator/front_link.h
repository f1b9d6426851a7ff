/*
 * The coordinator's link to the front, with the messages of plan/attempt.h. It also watches the front's state
 * in /proc, because a process cannot report its own SIGSTOP.
 */
#ifndef COORDINATOR_FRONT_LINK_H
#define COORDINATOR_FRONT_LINK_H

#include "common/rows.h"
#include "coordinator/machine.h"
#include "transport.h"

void front_link_open(int fd, const struct attempt *attempt);
/* Once the keeper has started: sends it and the front heartbeats. */
void front_link_start_beats(void);
/* Once there are new children: a heartbeat tells the front how many to wait for, should this process die. */
void front_link_beat_soon(void);
void front_link_send(const struct frame *frame);
/* Sends one of the messages whose body is a string. */
void front_link_send_text(enum message type, const char *text);
/* Prints a report on the user's stdout, and frees the rows. */
void front_link_print(const struct column *columns, struct rows *rows);
/* For --display-map, if the front could not yet know the first world's placement. */
void front_link_show_map(const struct world *world);
/* Tells the front who a new world's procs are, for labels and output files. */
void front_link_introduce(const struct world *world);
void front_link_send_outcome(const struct outcome *outcome);
/* Writes what it can, and returns whether nothing is left. */
bool front_link_flush(void);
/* False once the front is gone. */
bool front_link_is_open(void);
/* Lets a stopped front go on. */
void front_link_wake(void);

#endif
