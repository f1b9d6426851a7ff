/* The machine's orders to the agents, and their acknowledgements. Bodies are taken over. */
#ifndef COORDINATOR_ORDERS_H
#define COORDINATOR_ORDERS_H

#include "coordinator/state.h"

/* Runs when every addressee that is not lost has obeyed. */
typedef void order_follow_up(struct machine *machine, const struct answers *answers);

/* `then` may be NULL. */
void order(struct machine *machine, enum message type, uint32_t node, struct buffer *body,
           order_follow_up *then);
/* The same, but the answer goes out as EFFECT_ANSWER if the callback is set. */
void order_for_client(struct machine *machine, enum message type, uint32_t node, struct buffer *body,
                      struct callback callback);
/* Keeps a copy of an order to all nodes, for those that the head starts later. */
void orders_keep(struct machine *machine, enum message type, const struct buffer *body);
/* Sends those kept orders to a node that the head has just started. */
void orders_replay(struct machine *machine, uint32_t node);
/* Orders these procs killed, or not started. */
void order_cancel(struct machine *machine, uint32_t node, uint32_t first, uint32_t count);

event_handler orders_client, orders_row, orders_ack;

void answers_free(struct answers *answers);
void orders_free(struct machine *machine);

#endif
