/* Routes the front's stdin to the ranks that read it, no faster than the slowest of them takes it. */
#ifndef COORDINATOR_STDIN_H
#define COORDINATOR_STDIN_H

#include "coordinator/state.h"

/* Lets the front begin. Call it once the readers have started. */
void stdin_route_open(struct machine *machine);
/* A proc has ended. After the last reader, the rest of stdin stays unread. */
void stdin_route_forget(struct machine *machine, uint32_t proc);

event_handler stdin_route;

#endif
