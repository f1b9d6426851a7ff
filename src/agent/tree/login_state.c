#include "agent/tree/login_state.h"

/* An event that a state does not list is ignored. */
/* clang-format off */
static const enum login_state next[LOGIN_STATES][LOGIN_EVENTS] = {
    [LOGIN_CONNECTING] = {
        [LOGIN_ON_KEPT_CONNECTION] = LOGIN_WARM,
        [LOGIN_ON_SHELL]           = LOGIN_IN_SCRIPT,
        [LOGIN_ON_GREETING]        = LOGIN_GREETED,
        [LOGIN_ON_DISMISSAL]       = LOGIN_UNWANTED,
        [LOGIN_ON_TIMEOUT]         = LOGIN_LATE,
    },
    [LOGIN_WARM] = {
        [LOGIN_ON_RETRY]     = LOGIN_CONNECTING,
        [LOGIN_ON_SHELL]     = LOGIN_IN_SCRIPT,
        [LOGIN_ON_GREETING]  = LOGIN_GREETED,
        [LOGIN_ON_DISMISSAL] = LOGIN_UNWANTED,
        [LOGIN_ON_TIMEOUT]   = LOGIN_LATE,
    },
    [LOGIN_IN_SCRIPT] = {
        [LOGIN_ON_NEED]      = LOGIN_LOADING,
        [LOGIN_ON_GREETING]  = LOGIN_GREETED,
        [LOGIN_ON_DISMISSAL] = LOGIN_TIDYING,
        [LOGIN_ON_TIMEOUT]   = LOGIN_LATE_IN_SCRIPT,
    },
    [LOGIN_LOADING] = {
        [LOGIN_ON_LOADED]    = LOGIN_OFFERED,
        [LOGIN_ON_DISMISSAL] = LOGIN_TIDYING,
        [LOGIN_ON_TIMEOUT]   = LOGIN_LATE_IN_SCRIPT,
    },
    [LOGIN_OFFERED] = {
        [LOGIN_ON_READY]     = LOGIN_SENDING,
        [LOGIN_ON_DISMISSAL] = LOGIN_TIDYING,
        [LOGIN_ON_TIMEOUT]   = LOGIN_LATE_IN_SCRIPT,
    },
    [LOGIN_SENDING] = {
        [LOGIN_ON_GREETING]  = LOGIN_GREETED,
        [LOGIN_ON_DISMISSAL] = LOGIN_TIDYING,
        [LOGIN_ON_TIMEOUT]   = LOGIN_LATE_IN_SCRIPT,
    },
    [LOGIN_GREETED] = {
        [LOGIN_ON_DISMISSAL] = LOGIN_CLOSING,
    },
    [LOGIN_UNWANTED] = {
        [LOGIN_ON_SHELL] = LOGIN_TIDYING,
    },
};
/* clang-format on */

enum login_state login_next(enum login_state state, enum login_event event)
{
    return next[state][event];
}

bool login_is_trying(enum login_state state)
{
    return state < LOGIN_GREETED;
}

bool login_is_dismissed(enum login_state state)
{
    return state > LOGIN_GREETED;
}

enum phase login_phase(enum login_state state)
{
    switch (state) {
    case LOGIN_CONNECTING:
    case LOGIN_WARM:
    case LOGIN_UNWANTED:
    case LOGIN_LATE:
        return PHASE_LOGIN;
    case LOGIN_GREETED:
    case LOGIN_CLOSING:
        return PHASE_RUNNING;
    default:
        return PHASE_AGENT;
    }
}

uint32_t login_least_patience(enum login_state state)
{
    /* The script may have to end its probe, or remove half a binary. One that is late may hang. */
    enum { TIDY_TIMEOUT = 3000, LATE_TIMEOUT = 1000 };
    return state == LOGIN_TIDYING ? TIDY_TIMEOUT : state == LOGIN_LATE_IN_SCRIPT ? LATE_TIMEOUT : 0;
}
