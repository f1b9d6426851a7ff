/* Runs the machine on the event loop: gives each event the time, and keeps a timer for the deadline. */
#ifndef COORDINATOR_DRIVER_H
#define COORDINATOR_DRIVER_H

#include "coordinator/machine.h"

/* Starts the machine, which it borrows for the life of the process. */
void driver_start(struct machine *created);
const struct machine *driver_machine(void);
const struct records *driver_records(void);

void driver_handle(const struct event *event);
/* Sends an order to a node or ALL_NODES, and frees the body. `done` may be NULL; its answers are borrowed. */
void driver_order(enum message type, uint32_t node, struct buffer *body,
                  void (*done)(void *context, struct answers *answers), void *context);

#endif
