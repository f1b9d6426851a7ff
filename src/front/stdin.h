/* The front's stdin: read against credit, from a terminal only in the foreground, and raw for --tty. */
#ifndef FRONT_STDIN_H
#define FRONT_STDIN_H

#include "transport.h"

/* For each attempt. A file is read from the same place again. */
void stdin_start(struct link *link, bool raw);
/* With no pieces, the same as stdin_stop. */
void stdin_credit(uint32_t pieces);
/* After SIGCONT or SIGWINCH: takes the terminal again if it is ours, and sends its size. */
void stdin_refresh(void);
/* Stops reading until the next refresh, and gives the terminal its modes back. */
void stdin_release(void);
/* The same, for the rest of the attempt. */
void stdin_stop(void);

#endif
