/*
 * A filter is a process that still works on what a rank wrote to it, as sort does after `exec > >(sort
 * >file)`. It is known by its stdin: a pipe that has no writer left, and that mpilite did not give to a rank.
 */
#ifndef KEEPER_FILTERS_H
#define KEEPER_FILTERS_H

#include "base/proc.h"

/* Milliseconds for which what the ranks leave may be idle after a normal end, before it is ended. */
enum { FILTERS_SETTLE = 200 };

/* Call it with the stdin of each rank. */
void filters_note_stdin(int fd);
/*
 * Looks at the job's processes once the ranks have ended, and returns a filter that is still at work, or
 * NULL. One that has input left may be idle for `grace`. Borrowed until the next call.
 */
const struct process *filters_find_busy(uint32_t grace);

#endif
