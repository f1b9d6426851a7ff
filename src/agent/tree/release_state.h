/* Why a child is let go, and how long it is then waited for; see agent/tree/release.h. This does no I/O. */
#ifndef AGENT_TREE_RELEASE_STATE_H
#define AGENT_TREE_RELEASE_STATE_H

#include "mpilite.h"

/* In each but RELEASE_HELD, the child has got end of file on its lanes, and we go on reading them. */
enum release_state {
    RELEASE_STAYS,       /* no state: the event changes nothing */
    RELEASE_HELD,        /* it is part of the job */
    RELEASE_FAILED,      /* its login has failed */
    RELEASE_UNWANTED,    /* the job is ending, and it has not been sent MSG_SETUP */
    RELEASE_DONE,        /* it has said MSG_DONE */
    RELEASE_CLOSED,      /* it is lost, and has learnt that or is about to */
    RELEASE_ALONE,       /* it has said MSG_LEAVING, so it has deadlines of its own and will report */
    RELEASE_SILENT,      /* it is lost, and may be frozen */
    RELEASE_UNREACHABLE, /* it is lost, and its kernel does not answer */
    RELEASE_STATES
};

enum release_event {
    RELEASE_ON_FAILED_LOGIN,
    RELEASE_ON_NO_NEED,
    RELEASE_ON_DONE,
    RELEASE_ON_LEAVING,
    RELEASE_ON_BEAT,
    RELEASE_ON_BROKEN_LINK, /* the remote shell has ended, one lane is silent, or it has sent nonsense */
    /* This may be the end of an agent that was frozen, whose ranks' grace begins only now. */
    RELEASE_ON_TCP_END,
    RELEASE_ON_SILENCE,
    RELEASE_ON_NO_KERNEL,
    RELEASE_EVENTS
};

/* A state that follows itself is entered again, which sets its waits anew. */
enum release_state release_next(enum release_state state, enum release_event event);

struct release_facts {
    const struct job *job;
    uint32_t count; /* of the nodes in the subtree */
    uint64_t silence, login_age;
    bool greeted, on_tcp;
};

/* Milliseconds from the state's entry. */
struct release_waits {
    uint64_t subtree; /* that it needs to end by itself */
    uint64_t shell;   /* after which its remote shell is killed, and its link closed */
};

/* In which a shell or an agent that has nothing to end sees end of file and exits. */
enum { RELEASE_MOMENT = 250 };

struct release_waits release_waits(enum release_state state, struct release_facts facts);

#endif
