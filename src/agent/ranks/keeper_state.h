/* The keeper as its agent sees it: its states, and how long it may take in each. This does no I/O. */
#ifndef AGENT_RANKS_KEEPER_STATE_H
#define AGENT_RANKS_KEEPER_STATE_H

#include "mpilite.h"

/* It only moves down this list. */
enum keeper_state {
    KEEPER_STAYS, /* no state: the event changes nothing */
    KEEPER_RUNNING,
    KEEPER_ENDING,   /* it has been told to end the ranks */
    KEEPER_FETCHING, /* no process is left, and it sends the results */
    KEEPER_REMOVING, /* it removes the files */
    KEEPER_DEAD,     /* it has died before its sweep, so the agent kills what is left */
    KEEPER_REPLACED, /* it has died, and the agent's helpers remove the files */
    KEEPER_OVER,     /* the job's processes and files on this node are gone */
    KEEPER_STATES
};

enum keeper_event {
    KEEPER_ON_NO_FORK,
    KEEPER_ON_END,      /* MSG_END has come */
    KEEPER_ON_HURRY,    /* for the first time with a signal */
    KEEPER_ON_SETTLING, /* it lets a filter finish, so the grace has not begun */
    KEEPER_ON_SWEPT,
    KEEPER_ON_SWEPT_WITH_FETCH,
    KEEPER_ON_FETCH_OVER, /* the results are stored, or the head has refused them */
    KEEPER_ON_EXIT,       /* with status 0 */
    KEEPER_ON_DEATH,      /* in any other way, or the agent has killed it */
    KEEPER_ON_NO_ORPHANS,
    KEEPER_ON_NO_FILES,
    KEEPER_EVENTS
};

/* A state that follows itself is entered again, which sets its deadline anew. */
enum keeper_state keeper_next(enum keeper_state state, enum keeper_event event);
bool keeper_lives(enum keeper_state state);
/* Whether it still obeys orders about ranks. */
bool keeper_has_ranks(enum keeper_state state);

/* Milliseconds; 0 for no limit. */
struct keeper_limits {
    uint32_t step;    /* between two looks at it */
    uint32_t call;    /* for one call on a file */
    uint32_t silence; /* without a heartbeat or a call */
    uint64_t whole;   /* for the state */
};

/* `hurried`: the user has ended the job by a signal, or will not wait for its results. */
struct keeper_limits keeper_limits(enum keeper_state state, bool hurried, const struct settings *settings);

#endif
