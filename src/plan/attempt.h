/* What the front hands to each coordinator that it forks, and what it gets back. */
#ifndef PLAN_ATTEMPT_H
#define PLAN_ATTEMPT_H

#include <sys/types.h>

#include "plan/plan.h"

struct attempt {
    struct plan *plan;
    struct job job;
    uint32_t *hosts; /* of each rank; NULL for --check and --clean */
    pid_t front;
    uint64_t began;     /* the first attempt's wall clock */
    uint64_t time_left; /* of --timeout */
    bool suspended;
    int status;                 /* not 0 if the front was told to end between two attempts */
    int control, events;        /* a listener and a file, or -1 */
    const char *warm_directory; /* for the sockets of --keep-warm, or NULL */
};

/*
 * The front sends MSG_CREDIT, MSG_STDIN, MSG_WINDOW, MSG_SIGNAL, MSG_SUSPEND, and MSG_END with the status
 * as its tag. The coordinator sends:
 *   MSG_RANK      tag: a proc; its world, rank, world's size, node index and host, if output is dressed
 *   MSG_OUTPUT    as from a node
 *   MSG_NOTE      a message for stderr; with tag 1, an answer for stdout
 *   MSG_PROGRESS  a line for the terminal, or "" to erase it
 *   MSG_ACK       tag: how many more pieces of stdin may be sent; 0 when no rank reads it any more
 *   MSG_END       output that nobody reads no longer holds the job up
 *   MSG_DONE      the outcome, and then the hosts that were lost
 */
struct outcome {
    int status;
    int signal;                                          /* by which the front should die, or 0 */
    enum { NEXT_NONE, NEXT_REPLACE, NEXT_RESTART } next; /* REPLACE: no rank had started yet */
    uint64_t time_left;
    bool suspended;
};

#endif
