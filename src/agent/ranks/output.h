/*
 * The ranks' output, cut into whole lines and sent up as far as there is credit.
 *
 * Children's output is passed on at once, even without credit. But an agent without credit reads no rank and
 * returns no credit to its children, so all that is under way stays within the sum of the nodes' windows.
 */
#ifndef AGENT_RANKS_OUTPUT_H
#define AGENT_RANKS_OUTPUT_H

#include "agent/ranks/table.h"

/*
 * Returns the rank's end of its stdout (0) or stderr (1), or -1 with errno. It is a pipe unless a `terminal`
 * is wanted and can be had.
 */
int output_open(struct rank *rank, int stream, bool terminal);
/* Takes the master of the rank's own terminal as its stdout. */
void output_adopt_terminal(struct rank *rank, int master);
/* A new pty of the size of the user's terminal: returns the master and sets `*slave`, or -1 with errno. */
int output_make_terminal(bool raw, int *slave);
/*
 * Sends what a rank has written at once, even without credit, so that it comes before the news of its
 * failure.
 */
void output_flush_rank(struct rank *rank);

/* Takes MSG_CREDIT. */
void output_credit(uint32_t bytes);
/* Nobody reads the output any more, so the ranks must not block on it. */
void output_credit_without_end(void);

/* The job's processes are gone: sends what the pipes hold, and closes them. */
void output_finish(void);
/* Milliseconds since a rank here has written; 0 while one waits for the reader of the job's output. */
uint64_t output_silence(void);
/* That leaves out the time for which the ranks are stopped. */
void output_suspend(bool suspended);
bool output_over(void);

#endif
