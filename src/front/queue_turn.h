/*
 * The task that waits for a --queue job's turn. Jobs that share a host are served in the order in which
 * they were started, so small ones cannot starve a large one. Each waits only for the one before it, and the
 * first for those that hold slots. A job that a rank has started goes ahead of all, since they may be waiting
 * for that rank's own job.
 *
 * The task also answers the job's control socket and renews its files, since the front may be stopped.
 */
#ifndef FRONT_QUEUE_TURN_H
#define FRONT_QUEUE_TURN_H

#include "plan/attempt.h"

/* The tag of its MSG_HELPER frames. */
enum turn_news {
    TURN_WAITING, /* a string: what for */
    TURN_FAILED,  /* a string: why */
    TURN_ENDED,   /* u8: the signal that a control command asks for */
    TURN_GRANTED, /* for each of the plan's hosts, u32 ranks and its struct host */
};

/* Runs in the helper. `context` is a struct attempt. */
void queue_turn_wait(void *context);

#endif
