/*
 * The agents below this one: starting them, routing orders to them, passing on their reports, and watching
 * their heartbeats. A subtree's nodes are numbered consecutively from its root.
 */
#ifndef AGENT_TREE_CHILDREN_H
#define AGENT_TREE_CHILDREN_H

#include "transport.h"

/* `relay` takes each report from below. `rerouted` follows soon after a change in what tree_holds says. */
void tree_start(void (*relay)(const struct frame *frame), void (*rerouted)(void));
/*
 * Starts nodes `first` onwards, as at most `fanout` subtrees. The hosts are borrowed for good.
 * A login may take `timeout` milliseconds.
 */
void tree_add(uint32_t first, const struct host *hosts, uint32_t count, uint32_t fanout, uint32_t timeout);
/* A name for this host that children should try before its addresses. */
void tree_prefer_name(const char *name);

/*
 * Sends a frame towards its addressees below. Returns whether this node is one of them; the caller must then
 * obey it and call ack_done.
 */
bool tree_pass_down(const struct frame *frame);

/* Gives the children credit again for the output that was passed on. */
void tree_return_credit(void);
/* Logins that have not succeeded within `linger` milliseconds are given up. */
void tree_end(uint32_t linger);
/*
 * Kills the remote shell of each child that has missed two heartbeats, which tells that node's keeper to
 * end.
 */
void tree_cut_silent(void);

/* Whether a node is this one or below it. */
bool tree_holds(uint32_t node);
bool tree_is_child(uint32_t node);
size_t tree_children(void);
/* How many of them are not yet known to be clean. */
uint32_t tree_children_left(void);
/* Whether every child is gone. */
bool tree_over(void);

#endif
