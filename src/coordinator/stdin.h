/* Passing the front's stdin on to the ranks that read it, no faster than the slowest of them. */
#ifndef COORDINATOR_STDIN_H
#define COORDINATOR_STDIN_H

#include "coordinator/records.h"
#include "transport.h"

/* Once the readers have started. */
void feed_start(const struct records *records, struct link *front);
/* Takes MSG_STDIN and MSG_WINDOW. */
void feed_pass(const struct frame *frame);
/* A proc is gone. With the last reader, the rest of stdin stays unread. */
void feed_forget(uint32_t proc);

#endif
