/* The states of a login; see agent/tree/login.h. This does no I/O. */
#ifndef AGENT_TREE_LOGIN_STATE_H
#define AGENT_TREE_LOGIN_STATE_H

#include "mpilite.h"

enum login_state {
    LOGIN_STAYS,      /* no state: the event changes nothing */
    LOGIN_CONNECTING, /* nothing has been heard from the node */
    LOGIN_WARM,       /* the same, on a connection that --keep-warm has left */
    LOGIN_IN_SCRIPT,  /* the script of agent/tree/bootstrap.h runs there */
    LOGIN_LOADING,    /* it needs mpilite, which is being read here */
    LOGIN_OFFERED,    /* it has been told the size, and looks for room */
    LOGIN_SENDING,
    LOGIN_GREETED, /* the agent runs, and the link is its owner's */
    /* From here on it is dismissed, and only its shell has yet to go. */
    LOGIN_UNWANTED, /* while connecting; the script may still begin */
    LOGIN_TIDYING,  /* the script sees end of file, and removes what it has made */
    LOGIN_LATE,     /* --start-timeout has passed while it was connecting */
    LOGIN_LATE_IN_SCRIPT,
    LOGIN_CLOSING, /* after the greeting */
    LOGIN_STATES
};

enum login_event {
    LOGIN_ON_KEPT_CONNECTION,
    LOGIN_ON_RETRY,
    LOGIN_ON_SHELL, /* these three are marks of the script */
    LOGIN_ON_NEED,
    LOGIN_ON_READY,
    LOGIN_ON_LOADED,
    LOGIN_ON_GREETING,
    LOGIN_ON_DISMISSAL,
    LOGIN_ON_TIMEOUT,
    LOGIN_EVENTS
};

enum login_state login_next(enum login_state state, enum login_event event);
/* Whether it has neither greeted, failed nor been dismissed. */
bool login_is_trying(enum login_state state);
bool login_is_dismissed(enum login_state state);
/* How far it has come. */
enum phase login_phase(enum login_state state);
/* Milliseconds that the shell of a dismissed login gets at least, for the script to tidy up. */
uint32_t login_least_patience(enum login_state state);

#endif
