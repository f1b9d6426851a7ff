/*
 * The machine's state, for its own parts. Each part handles some events by changing these records and
 * emitting effects. What follows from the changes is left to advance() in machine.c.
 */
#ifndef COORDINATOR_STATE_H
#define COORDINATOR_STATE_H

#include "coordinator/explain.h"
#include "coordinator/machine.h"
#include "coordinator/verdict.h"

/* A job only moves down this list. */
enum job_phase {
    JOB_STARTING, /* until each rank of the command line has started, or failed to */
    JOB_RUNNING,
    JOB_ENDING,     /* MSG_END is on its way, and the nodes are cleaning up */
    JOB_RESTARTING, /* waiting until lost nodes must have ended their ranks, or to try the hosts again */
    JOB_DRAINING,   /* no attempt follows, and the front is writing the last output */
    JOB_OVER,       /* EFFECT_EXIT has been emitted */
    JOB_PHASES
};

/* A world that is being started. They take turns: the command line's, then those that ranks spawn. */
struct pending_world {
    enum {
        WORLD_QUEUED,
        WORLD_JOINING,
        WORLD_SURVEYING,
        WORLD_STAGING,
        WORLD_MOUNTING,
        WORLD_STARTING
    } stage;
    struct world *world;   /* its own until WORLD_STARTING, and then the records' */
    struct strings hosts;  /* that the spawn wants for each app */
    uint32_t turn;         /* see place_spawn */
    uint32_t node, ticket; /* of the spawn's request */
    uint32_t unstarted;    /* ranks that have neither started nor ended */
    bool known_to_all, refused;
    struct pending_world *next;
};

/* A tagged order that is not yet acknowledged. Either a part of the machine waits for it, or a client. */
struct pending_order {
    uint32_t tag;
    void (*then)(struct machine *machine, const struct answers *answers);
    struct callback callback;
    struct answers answers;
};

/* One line for all the hosts that failed, or warned, for the same cause. */
struct grouped_message {
    char *cause, *text;
    struct strings hosts;
    uint32_t last_node;
};

struct machine {
    struct records records;
    const struct attempt *attempt;
    const struct plan *plan;
    void (*emit)(void *context, struct effect *effect);
    void *context;
    uint64_t now;
    enum job_phase phase;

    /* ending.c */
    struct verdict verdict;
    bool no_restart, timed_out;
    bool ended_by_user;    /* by a signal, a command or --timeout */
    uint64_t signalled_at; /* when that first happened */
    uint64_t leases_end;   /* by then every lost node must have ended its own ranks */

    /* restart.c */
    enum next_attempt next;
    uint64_t started_at, next_at;
    bool stdin_unkept;

    /* nodes.c */
    bool query_begun;

    /* worlds.c */
    struct pending_world *pending, *last_pending;
    uint32_t staged_nodes;  /* nodes below this number have been sent the files of --stage */
    uint32_t mounted_nodes; /* likewise, have been told to mount those of --share */

    /* survey.c */
    bool placed_early; /* by a guess at some hosts' hardware */
    bool cpus_asked, port_asked;

    /* ranks.c */
    bool slow_barrier_told;
    uint32_t unstarted_node; /* whose ranks were last said not to start, or ALL_NODES */

    /* suspend.c */
    bool suspended;
    enum { FRONT_RUNNING, FRONT_STOPPED, FRONT_GONE } front;
    bool front_drained;
    uint64_t timeout_at; /* NEVER while the clock of --timeout stands */
    uint64_t time_left;  /* when it last stood */

    /* sets.c */
    enum { SET_IDLE, SET_STOPPING, SET_TAKING } set;
    bool holds_results, paused;
    uint64_t set_due, paused_at, pause; /* the last: how long the ranks stood still for the set at hand */
    struct callback *askers;            /* of --fetch-now. The first `served` get the set at hand */
    size_t asker_count, served;

    /* stall.c */
    enum { STALL_OFF, STALL_TIMING, STALL_ASKED, STALL_FOUND } stall;
    uint64_t stall_at; /* while STALL_TIMING */

    /* stdin.c */
    uint32_t stdin_node, stdin_readers;

    /* orders.c */
    struct pending_order *orders;
    size_t order_count;
    uint32_t last_tag;
    struct buffer replay; /* frames for nodes that the head starts late */

    /* messages.c */
    struct grouped_message *groups;
    size_t group_count;
    struct lost_nodes untold; /* losses that wait to be said; `loss.words` is a copy */
    uint64_t groups_due, untold_due;
};

/* Handles one kind of event. */
typedef void event_handler(struct machine *machine, const struct event *event);

static inline void emit(struct machine *machine, struct effect effect)
{
    machine->emit(machine->context, &effect);
}

static inline bool is_ending(const struct machine *machine)
{
    return machine->phase >= JOB_ENDING;
}

#endif
