/*
 * The ranks' output, cut into whole lines and sent up against credit.
 *
 * Output from below is passed on at once, even into debt. But an agent without credit reads no rank and
 * repays no child, so all that is under way stays within the sum of the nodes' windows.
 */
#ifndef AGENT_RANKS_OUTPUT_H
#define AGENT_RANKS_OUTPUT_H

#include "agent/ranks/table.h"

/* Returns the rank's end of its stdout (0) or stderr (1), or -1 with errno. */
int output_open(struct rank *rank, int stream);
/* Takes the master of the rank's own terminal as its stdout. */
void output_adopt_terminal(struct rank *rank, int master);
/* A new pty of the size of the user's terminal: returns the master and sets `*slave`, or -1 with errno. */
int output_make_terminal(bool raw, int *slave);
/* Sends what a rank has written now, ahead of the news of its failure. */
void output_hurry(struct rank *rank);

void output_credit(uint32_t bytes);
void output_credit_without_end(void);

/* The job's processes are gone: sends what the pipes hold, and closes them. */
void output_finish(void);
bool output_over(void);

#endif
