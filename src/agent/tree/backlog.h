/*
 * The orders for children that have yet to log in. An order for all is kept once, however many wait for it,
 * and is forgotten when none does.
 */
#ifndef AGENT_TREE_BACKLOG_H
#define AGENT_TREE_BACKLOG_H

#include "transport.h"

/* One child's share. */
struct backlog {
    bool open;
    size_t first;      /* where the orders for all stood when it was opened */
    struct buffer own; /* for each order of its own: where they stood then, and the frame */
};

void backlog_open(struct backlog *backlog);
void backlog_add(struct backlog *backlog, const struct frame *frame);
void backlog_add_for_all(const struct frame *frame);
/* Sends the orders as they came, unless `link` is NULL. Does nothing if it is closed already. */
void backlog_close(struct backlog *backlog, struct link *link);

#endif
