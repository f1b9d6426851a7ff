/*
 * The front's stdin. It is read only as fast as the ranks take it, and a terminal only while the
 * job is in the foreground. With --tty the terminal is raw.
 */
#ifndef FRONT_STDIN_H
#define FRONT_STDIN_H

#include "transport.h"

/* Call it once, during start-up. */
void stdin_prepare(const struct settings *settings);
/* Call it for each attempt. A file is read again from where the first began, and a pipe from memory. */
void stdin_start(struct link *link);
/*
 * Takes MSG_FRONT_WANT_STDIN, which comes once to begin and then for each piece taken. False is
 * stdin_stop.
 */
void stdin_credit(bool wanted);
/* After SIGCONT or SIGWINCH: takes the terminal again if it is ours, and sends its size. */
void stdin_refresh(void);
/* Stops reading until the next refresh, and gives the terminal its modes back. */
void stdin_release(void);
/* The same, for the rest of the attempt. */
void stdin_stop(void);
/* After the last attempt. */
void stdin_close(void);

#endif
