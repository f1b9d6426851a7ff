/*
 * --ship, in the front: finds each program and all that it loads, adds those files to the list of --stage,
 * and leaves each app its struct ship_notes. It runs nothing but a Python, to ask it for its paths.
 */
#ifndef FILES_HEAD_SHIP_H
#define FILES_HEAD_SHIP_H

#include "plan/plan.h"

/* Lists the files of --stage too. Returns 0, or after a message the exit status. */
int ship_build(struct plan *plan);

#endif
