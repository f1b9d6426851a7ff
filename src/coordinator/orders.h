/*
 * The coordinator's way down to the agents. Orders are queued, so it never runs inside the agent that is
 * reporting to it. Bodies are freed, and may be NULL.
 */
#ifndef COORDINATOR_ORDERS_H
#define COORDINATOR_ORDERS_H

#include "transport.h"

struct answer {
    uint32_t node, proc;
    uint32_t turn;     /* of its arrival */
    uint64_t heard_at; /* by the wall clock */
    struct strings cells;
};

/* Sorted by proc, then node, then turn. */
struct answers {
    struct answer *items;
    size_t count;
};

void order(enum message type, uint32_t node, struct buffer *body);
/* Calls `done` when every addressee that is not lost has obeyed. The answers are borrowed. */
void order_and_wait(enum message type, uint32_t node, struct buffer *body,
                    void (*done)(void *context, struct answers *answers), void *context);
/* Orders the death of procs. */
void order_cancel(uint32_t node, uint32_t first, uint32_t count);
/* Orders all nodes, now and whenever they join. */
void order_for_good(enum message type, struct buffer *body, void (*done)(void *, struct answers *));
/* Tells a node what was ordered for good before the head reached it. */
void orders_repeat(uint32_t node);
/* Takes MSG_ROW and MSG_ACK. */
void orders_hear(const struct frame *frame);

#endif
