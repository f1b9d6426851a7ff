/*
 * The ranks' stdin. A piece is acknowledged once every reader on this node has taken it, which paces the
 * front. As long as a reader here has stdin open, an empty MSG_ROW goes before the acknowledgement.
 */
#ifndef AGENT_RANKS_STDIN_H
#define AGENT_RANKS_STDIN_H

#include "agent/ranks/table.h"
#include "transport.h"

/* Returns the rank's end, or -1 with errno. */
int rank_stdin_open(uint32_t proc);
/* For --tty: gives the rank one pty as all three of its stdio, in a launch's `fds`. False with errno. */
bool rank_stdin_open_terminal(struct rank *rank, int *fds);
void rank_stdin_close(uint32_t proc);

void rank_stdin_write(struct frame *frame);
void rank_stdin_resize(struct frame *frame);

#endif
