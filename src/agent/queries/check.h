/* --check on one node. MSG_CHECK begins with the step, and each step is answered with one row. */
#ifndef AGENT_QUERIES_CHECK_H
#define AGENT_QUERIES_CHECK_H

#include "transport.h"

enum check_step {
    /* A token, for a listener. The row: the cells of `check_description` that come before SAYS_VERSION. */
    CHECK_LISTEN,
    /* The same, with all those cells. */
    CHECK_DESCRIBE,
    /* u32 milliseconds for each call, and for each peer its node, port and addresses. The row: the cells of
       `check_call` for each call. */
    CHECK_REACH,
    /* An app. The row: what is wrong with its directory or program, its checksum, and its libraries. */
    CHECK_PROGRAM,
    /* The row: why this node cannot mount the head's files, or "". */
    CHECK_SHARE,
};

enum check_description {
    SAYS_PORT,
    SAYS_ADDRESSES,
    SAYS_NO_NETWORK, /* what is wrong with -iface */
    SAYS_VERSION,
    SAYS_CPU,
    SAYS_CORES,
    SAYS_CLOCK,
    SAYS_SOCKETS,
    SAYS_MEMORY,
    SAYS_GPUS
};

/* A call by any route has no subnet and no interface. One that failed has "" for CALL_ANSWERED. */
enum check_call { CALL_PEER, CALL_SUBNET, CALL_INTERFACE, CALL_ANSWERED, CALL_CELLS };

void check_node(struct frame *frame);
/* Closes the listener of CHECK_LISTEN and CHECK_DESCRIBE. */
void check_stop_listening(void);

#endif
