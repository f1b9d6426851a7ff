/*
 * The protocol of a job's control socket. Every frame is MSG_CONTROL with a list of strings. A request is a
 * verb and its argument. The replies are rows and then an end, with heartbeats between them.
 */
#ifndef COMMON_CONTROL_WIRE_H
#define COMMON_CONTROL_WIRE_H

#include "base/text.h"

/*
 * The tag of a reply. CONTROL_END holds what went wrong, if anything did. These numbers never change, so that
 * any release can control any other's jobs.
 */
enum control_reply { CONTROL_ROW, CONTROL_END, CONTROL_ALIVE };

/* The row of "describe". The rows of "ps" and "stacks" are the node's, after job, world, rank and host. */
enum {
    ABOUT_ID,
    ABOUT_NAME,
    ABOUT_STATE,
    ABOUT_AGE,
    ABOUT_RANKS,
    ABOUT_NODES,
    ABOUT_PID,
    ABOUT_COMMAND,
    ABOUT_DIRECTORY,
    ABOUT_STAGED
};

struct control_request {
    enum verb {
        VERB_DESCRIBE,
        VERB_PS,
        VERB_STACKS,
        VERB_SIGNAL,
        VERB_SUSPEND,
        VERB_RESUME,
        VERB_KILL,
        VERB_FETCH,
        VERB_COUNT
    } verb;
    int signal;
};

void put_request(struct buffer *body, struct control_request request);
/* Returns false for a request that this release does not know. */
bool get_request(struct reader body, struct control_request *request);
const char *verb_name(enum verb verb);

#endif
