#include "agent/ranks/keeper_state.h"

#include "common/removal.h"

/* An event that a state does not list is ignored. */
/* clang-format off */
static const enum keeper_state next[KEEPER_STATES][KEEPER_EVENTS] = {
    [KEEPER_RUNNING] = {
        [KEEPER_ON_NO_FORK] = KEEPER_OVER,
        [KEEPER_ON_END]     = KEEPER_ENDING,
        [KEEPER_ON_EXIT]    = KEEPER_DEAD,
        [KEEPER_ON_DEATH]   = KEEPER_DEAD,
    },
    [KEEPER_ENDING] = {
        [KEEPER_ON_SETTLING]         = KEEPER_ENDING,
        [KEEPER_ON_SWEPT]            = KEEPER_REMOVING,
        [KEEPER_ON_SWEPT_WITH_FETCH] = KEEPER_FETCHING,
        [KEEPER_ON_EXIT]             = KEEPER_DEAD,
        [KEEPER_ON_DEATH]            = KEEPER_DEAD,
    },
    [KEEPER_FETCHING] = {
        [KEEPER_ON_FETCH_OVER] = KEEPER_REMOVING,
        [KEEPER_ON_EXIT]       = KEEPER_OVER,
        [KEEPER_ON_DEATH]      = KEEPER_REPLACED,
    },
    [KEEPER_REMOVING] = {
        [KEEPER_ON_HURRY] = KEEPER_REMOVING,
        [KEEPER_ON_EXIT]  = KEEPER_OVER,
        [KEEPER_ON_DEATH] = KEEPER_REPLACED,
    },
    [KEEPER_DEAD] = {
        [KEEPER_ON_NO_ORPHANS] = KEEPER_REPLACED,
    },
    [KEEPER_REPLACED] = {
        [KEEPER_ON_HURRY]    = KEEPER_REPLACED,
        [KEEPER_ON_NO_FILES] = KEEPER_OVER,
    },
};
/* clang-format on */

enum keeper_state keeper_next(enum keeper_state state, enum keeper_event event)
{
    return next[state][event];
}

bool keeper_lives(enum keeper_state state)
{
    return state < KEEPER_DEAD;
}

bool keeper_has_ranks(enum keeper_state state)
{
    return state <= KEEPER_ENDING;
}

struct keeper_limits keeper_limits(enum keeper_state state, bool hurried, const struct settings *settings)
{
    enum { STEP = 1000, ENDING_STEP = 250, CALL = 5000, HURRIED_CALL = 1500, MARGIN = 2000 };
    uint32_t call = hurried ? HURRIED_CALL : CALL,
             removal = hurried ? HURRIED_REMOVAL_TIMEOUT : REMOVAL_TIMEOUT;
    const struct keeper_limits limits[KEEPER_STATES] = {
        [KEEPER_RUNNING] = {STEP, settings->start_timeout, settings->node_timeout, 0},
        [KEEPER_ENDING] = {ENDING_STEP, call, 0, (uint64_t)settings->grace + KILL_TIMEOUT + MARGIN},
        /* A fetch may take any time, as long as it gets on. */
        [KEEPER_FETCHING] = {ENDING_STEP, settings->start_timeout, settings->node_timeout, 0},
        [KEEPER_REMOVING] = {ENDING_STEP, call, 0, removal},
        [KEEPER_DEAD] = {.whole = KILL_TIMEOUT},
        [KEEPER_REPLACED] = {.whole = removal},
    };
    return limits[state];
}
