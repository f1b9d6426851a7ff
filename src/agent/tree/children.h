/*
 * The agents below this one: starting them, routing orders to them, gathering their acknowledgements, and
 * watching that they live. A subtree's nodes are numbered consecutively from its root.
 */
#ifndef AGENT_TREE_CHILDREN_H
#define AGENT_TREE_CHILDREN_H

#include <sys/types.h>

#include "agent/tree/tcp_connect.h"
#include "transport.h"

/* What a child is told first, in MSG_SETUP. */
struct setup {
    struct strings addresses;
    char *name;    /* of the parent, to try first; or "" */
    uint16_t port; /* 0 for no TCP */
    bool under_head;
    struct link_token token;
    struct job job;
    struct host *hosts; /* its own, then its subtree's */
    uint32_t count;
};

struct setup get_setup(struct reader *reader);
void setup_free(struct setup *setup);

/*
 * Starts nodes `first` onwards, as at most `fanout` subtrees. The hosts are borrowed for good.
 * A login may take `patience` milliseconds.
 */
void tree_add(uint32_t first, const struct host *hosts, uint32_t count, uint32_t fanout, uint32_t patience);
/* A name for this host that children should try before its addresses. */
void tree_prefer_name(const char *name);

/* Sends a frame towards its addressees below. Returns whether this node is one, and owes ack_done. */
bool tree_pass_down(const struct frame *frame);
void ack_done(uint32_t tag);

/* The tags of the orders that a child or the keeper has been given, and has yet to acknowledge. */
struct pending_acks {
    uint32_t *tags;
    size_t count;
};

/* Tag 0 asks for nothing. */
void pending_acks_add(struct pending_acks *pending_acks, uint32_t tag);
/* These call ack_done: for one tag if it is owed, or for all of a debtor that is gone. */
void pending_acks_remove(struct pending_acks *pending_acks, uint32_t tag);
void pending_acks_clear(struct pending_acks *pending_acks);

/* Returns the credit for the output that was passed on. */
void tree_return_credit(void);
/* Logins that have not succeeded within `linger` milliseconds are given up. */
void tree_end(uint32_t linger);
void tree_reaped(pid_t pid, int status);

/* Whether a node is this one or below it. */
bool tree_holds(uint32_t node);
bool tree_is_child(uint32_t node);
size_t tree_children(void);
bool tree_over(void);

#endif
