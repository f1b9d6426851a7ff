/*
 * The job's policy, as a state machine: what each failure means, what the status is, and whether another
 * attempt follows. Events go in with the time, and effects come out through one hook. It does no I/O and
 * reads no clock, so tests/unit/test_simulator.c can run it through any order of events.
 *
 * Output and its credit do not pass through here.
 */
#ifndef COORDINATOR_MACHINE_H
#define COORDINATOR_MACHINE_H

#include "coordinator/records.h"
#include "files/head.h"

/* One row of the answer to an order. */
struct answer {
    uint32_t node, proc;
    uint32_t arrival; /* 0 for the first row to arrive */
    uint64_t heard_at;
    struct strings cells;
};

/* Sorted by proc, then node, then arrival. */
struct answers {
    struct answer *items;
    size_t count;
};

/* Who waits for an order to be obeyed. The machine never calls it, but hands it back in EFFECT_ANSWER. */
struct callback {
    void (*done)(void *context, struct answers *answers); /* NULL if nobody waits */
    void *context;
};

/* Each comment lists the fields that are set. All that an event points to is borrowed. */
struct event {
    enum event_kind {
        /* From the tree. */
        EVENT_NODE_JOINED,  /* node, joining, and text: why there is no TCP link */
        EVENT_NODE_LOST,    /* node, loss, and direct: whether the head was its parent */
        EVENT_NOTE,         /* node, level, text */
        EVENT_RANK_STARTED, /* node, proc, pid */
        EVENT_RANK_ENDED,   /* node, proc, exit */
        EVENT_RANK_ABORTED, /* node, proc, exit */
        EVENT_LEFT_BARRIER, /* proc: it ended without entering a barrier that others wait in */
        EVENT_SLOW_BARRIER, /* body: a barrier in which ranks have waited long */
        EVENT_SPAWN,        /* node, tag: a ticket, body: the request */
        EVENT_ROW,          /* node, tag, body: part of the answer to an order */
        EVENT_ACK,          /* tag: every node that is not lost has obeyed that order */
        EVENT_TREE_DONE,    /* every node that can be reached is clean */
        /* From the user, through the front or the control socket. */
        EVENT_END,       /* signal for the ranks, status, callback, and text: a message, or NULL */
        EVENT_SUSPEND,   /* callback */
        EVENT_RESUME,    /* callback */
        EVENT_FETCH_NOW, /* callback. A row in its answer says what went wrong */
        EVENT_STDIN,     /* order: MSG_STDIN or MSG_WINDOW, body */
        /* About the front. */
        EVENT_STDIN_UNKEPT, /* another attempt could not read stdin again */
        EVENT_FRONT_STOPPED,
        EVENT_FRONT_RESUMED,
        EVENT_FRONT_DRAINED, /* it has written all output */
        EVENT_FRONT_GONE,
        /* From the machine's clients. */
        EVENT_ORDER,        /* order, node, body, callback */
        EVENT_FILES_SENT,   /* text: what went wrong, or NULL */
        EVENT_RESULTS_HELD, /* a node has a staged directory */
        EVENT_SET_ARRIVED,  /* after EFFECT_TAKE_SET: the ranks may go on */
        EVENT_SET_OVER,     /* set. It follows that, or else is the attempt's last */
        EVENT_RESULTS_LEFT, /* node, text: --fetch has not stored all of its results */
        EVENT_FETCH_DONE,   /* no more of those follow */
        EVENT_QUERY_DONE,   /* status: --check or --clean has finished */
        /* From the clock. */
        EVENT_TIMEOUT, /* --timeout has run out. The machine raises this itself */
        EVENT_TICK,    /* machine_deadline has come */
        EVENT_KINDS
    } kind;
    uint32_t node, proc, tag;
    enum joining joining;
    enum note level;
    enum message order;
    pid_t pid;
    int signal, status;
    bool direct;
    bool unasked; /* EVENT_END comes from --timeout or from output that failed, and not from the user */
    const char *text;
    struct rank_exit exit;
    struct loss loss;
    struct files_set set;
    struct reader body;
    struct callback callback;
};

enum log_entry {
    LOG_START,
    LOG_RANK,
    LOG_ABORT,
    LOG_EXIT,
    LOG_LOST,
    LOG_STALL,
    LOG_FETCH,
    LOG_SUSPEND,
    LOG_RESUME,
    LOG_RESTART,
    LOG_END
};

/* The hook takes over `body` and `answers`; see effect_free. `text` and `exit` are borrowed for the call. */
struct effect {
    enum effect_kind {
        /* Those up to EFFECT_ANSWER can lead to new events, so main.c defers them. */
        EFFECT_ORDER,       /* message, node, tag, body: a frame for the head's agent to obey and pass down */
        EFFECT_START_NODES, /* node: the first, count, fanout, timeout: as for tree_add */
        EFFECT_SEND_FILES,  /* node or ALL_NODES, world: the first. EVENT_FILES_SENT follows, unless the job
                               ends */
        EFFECT_BEGIN_QUERY, /* every node has joined or failed to, so --check or --clean can ask them */
        EFFECT_TAKE_SET,    /* the ranks are stopped. EVENT_SET_ARRIVED and EVENT_SET_OVER follow */
        EFFECT_STOP_FETCH,  /* the user will not wait for results that are on their way, or is gone */
        EFFECT_FINISH_FETCH, /* no more results can come. EVENT_FETCH_DONE follows */
        EFFECT_ANSWER,       /* callback, answers */
        /* The rest cannot. */
        EFFECT_SAY,        /* text: a message for the user */
        EFFECT_TELL_FRONT, /* message, tag */
        EFFECT_NEW_WORLD,  /* world: its ranks are about to start */
        EFFECT_LOG, /* entry; with proc and exit, node and text, outcome, set and timeout: its pause, or
                       count: 0 if the size is open */
        EFFECT_WAKE_FRONT,
        EFFECT_RELEASE_SLOTS, /* timeout: so much later, no rank can be left and --queue may use the slots */
        EFFECT_EXIT,          /* outcome: this attempt is over */
    } kind;
    enum message message;
    enum log_entry entry;
    uint32_t node, proc, tag, count, fanout, timeout;
    const char *text;
    const struct world *world;
    struct rank_exit exit;
    struct outcome outcome;
    struct files_set set;
    struct buffer body;
    struct callback callback;
    struct answers answers;
};

void effect_free(struct effect *effect);

struct machine;

/*
 * Borrows the attempt, and marks lost hosts in its plan. `own_name` is for a head that is not among the
 * hosts. `hook` gets the effects in order, and must not give the machine an event before it returns.
 */
struct machine *machine_create(const struct attempt *attempt, const char *own_name,
                               void (*hook)(void *context, struct effect *effect), void *context);
void machine_destroy(struct machine *machine);

/* Times are milliseconds on a clock that never goes back. */
void machine_start(struct machine *machine, uint64_t now);
void machine_handle(struct machine *machine, const struct event *event, uint64_t now);
#define NEVER UINT64_MAX
/* When EVENT_TICK is due, or NEVER. Any event may change it. */
uint64_t machine_deadline(const struct machine *machine);

const struct records *machine_records(const struct machine *machine);
bool machine_ending(const struct machine *machine);
/* Whether all ranks have started, and are neither suspended nor being ended. */
bool machine_running(const struct machine *machine);
/* As --jobs shows it. */
const char *machine_state_name(const struct machine *machine);
/* Whether the job ends because a rank has failed or aborted; and whether it has stalled or run out of time.
 */
bool machine_has_failed_rank(const struct machine *machine);
bool machine_has_hung(const struct machine *machine);
/* Whether a process of the job has outlived SIGKILL. */
bool machine_has_survivor(const struct machine *machine);
/* After EVENT_LEFT_BARRIER: whether the job goes on without that proc, so that the others may be released. */
bool machine_goes_on_without(const struct machine *machine, uint32_t proc);

#endif
