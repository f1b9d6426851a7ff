/*
 * Bringing worlds to life, one at a time: the command line's, then those that ranks spawn. A world waits
 * for its nodes and files where it must, and is born once each of its ranks has started or failed to.
 */
#ifndef COORDINATOR_WORLDS_H
#define COORDINATOR_WORLDS_H

#include "coordinator/records.h"
#include "transport.h"

void worlds_start(struct records *records);
/* Takes MSG_SPAWN. */
void worlds_request(const struct frame *frame);
/* A node has joined or is lost. */
void worlds_review(void);
/* A proc has started, or never will. */
void worlds_settle(void);
/* If the proc's world is being spawned, cancels that, and returns true: the caller gets an error. */
bool worlds_refuse(uint32_t proc, const char *why);
bool worlds_busy(void);
void worlds_stop(void);

#endif
