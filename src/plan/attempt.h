/* What the front hands to each coordinator that it forks, and what it gets back. */
#ifndef PLAN_ATTEMPT_H
#define PLAN_ATTEMPT_H

#include <sys/types.h>

#include "common/queue_record.h"
#include "plan/plan.h"

struct attempt {
    struct plan *plan;
    struct job job;
    uint32_t *hosts; /* of each rank; NULL for --check and --clean */
    pid_t front;
    char *directory;    /* where it was started, or NULL */
    uint64_t began;     /* the first attempt's wall clock */
    uint64_t time_left; /* of --timeout */
    bool suspended;
    uint64_t waited; /* milliseconds that earlier tries of this launch have taken */
    bool waiting;    /* one of them has ended with NEXT_WAIT */
    int status;      /* not 0 if the front was told to end between two attempts, or files_list has failed */
    int control;     /* the control socket's listener, or -1 */
    int events;      /* the socket to the event log's writer, or -1 */
    pid_t events_writer;
    struct buffer unsent_events; /* by the last attempt */
    struct buffer ledger;        /* of earlier attempts; see files/head/ledger.h */
    const char *warm_directory;  /* for the sockets of --keep-warm, or NULL */
    struct queue_place queue;
    uint64_t ticket; /* see struct queue_record */
};

/* The job's row for --jobs, at that wall clock. With 0 `nodes`, their number is left out. */
struct strings attempt_describe(const struct attempt *attempt, const char *state, uint64_t now,
                                uint32_t ranks, uint32_t nodes);

/*
 * The front sends MSG_CREDIT, MSG_STDIN, MSG_WINDOW and MSG_SIGNAL as a parent would, and:
 *   MSG_FRONT_END         tag: the status; the signal that ends the job; u8: 0 if failed output is the cause
 *   MSG_FRONT_STOPPED     u8: the front is about to stop, or has gone on
 *   MSG_FRONT_DRAINED     the answer to MSG_FRONT_DRAIN
 *   MSG_FRONT_STDIN_UNKEPT more than MOST_KEPT_STDIN has come from a pipe
 * The head's agent sends MSG_OUTPUT and MSG_BEAT as a child would, and:
 *   MSG_FRONT_SAY         a string: a message for stderr
 *   MSG_FRONT_PRINT       bytes for stdout, or with the tag 1 for stderr
 *   MSG_FRONT_PROGRESS    a string: a line for the terminal, or "" to erase it
 *   MSG_FRONT_RANK        tag: a proc; its world, rank, world's size, node number and host
 *   MSG_FRONT_WANT_STDIN  tag: 1 to begin and for each piece taken; 0 when no rank reads stdin any more
 *   MSG_FRONT_HURRY       output that nobody reads no longer holds the job up
 *   MSG_FRONT_DRAIN       no more output follows; answer once all of it is written
 *   MSG_FRONT_LOG         bytes of the event log that its writer has not taken
 *   MSG_FRONT_LEDGER      bytes of the ledger, for the next attempt
 *   MSG_FRONT_OUTCOME     struct outcome
 */
struct outcome {
    int status;
    int signal; /* by which the front should die, or 0 */
    /* If hosts failed before any rank started, they are replaced or waited for. That is no restart. */
    enum next_attempt { NEXT_NONE, NEXT_REPLACE, NEXT_WAIT, NEXT_RESTART } next;
    uint64_t time_left;
    bool suspended;
    uint64_t waited;
};

/* Makes it the attempt that follows this outcome. */
void attempt_advance(struct attempt *attempt, const struct outcome *outcome);

/* Which of the plan's hosts are lost, and their hardware, travel with the outcome. */
struct outcome wire_outcome(struct wire wire, struct outcome outcome, struct plan *plan);

#endif
