/* The machine's table of what each event does in each phase. */
#ifndef COORDINATOR_HANDLERS_H
#define COORDINATOR_HANDLERS_H

#include "coordinator/state.h"

/*
 * NULL if the event cannot come in that phase. The simulator must reach every other cell, and none of
 * these.
 */
event_handler *handler_for(enum event_kind kind, enum job_phase phase);

#endif
