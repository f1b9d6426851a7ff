/*
 * Suspension, and the clock of --timeout that stops with it. SIGSTOP cannot be caught, so the front's
 * state is read from /proc a few times a second.
 */
#ifndef COORDINATOR_SUSPEND_H
#define COORDINATOR_SUSPEND_H

#include "coordinator/orders.h"
#include "plan/attempt.h"

void pause_start(const struct attempt *attempt, void (*time_is_up)(void *));
/* `done`, which may be NULL, is called when every node has obeyed. */
void pause_set(bool suspended, void (*done)(void *, struct answers *), void *context);
/* The front has stopped, or goes on. */
void pause_follow_front(bool stopped);
bool pause_holds(void);
bool pause_front_is_stopped(void);
/* Lets a stopped front go on. */
void pause_wake_front(void);
/* Tells a node that joins late. */
void pause_repeat(uint32_t node);
uint64_t pause_time_left(void);

#endif
