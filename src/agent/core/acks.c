#include "agent/core/acks.h"

#include "agent/core/self.h"

static struct open_order {
    uint32_t tag;
    size_t pending;
} * orders;
static size_t order_count;

void acks_expect(uint32_t tag, size_t count)
{
    if (tag)
        *APPEND(orders, order_count) = (struct open_order){tag, count};
}

void ack_done(uint32_t tag)
{
    for (size_t i = 0; tag && i < order_count; i++)
        if (orders[i].tag == tag) {
            if (--orders[i].pending)
                return;
            orders[i] = orders[--order_count];
            agent_report(MSG_ACK, tag, NULL);
            return;
        }
}

void pending_acks_add(struct pending_acks *pending_acks, uint32_t tag)
{
    if (tag)
        *APPEND(pending_acks->tags, pending_acks->count) = tag;
}

void pending_acks_remove(struct pending_acks *pending_acks, uint32_t tag)
{
    for (size_t i = 0; i < pending_acks->count; i++)
        if (pending_acks->tags[i] == tag) {
            pending_acks->tags[i] = pending_acks->tags[--pending_acks->count];
            ack_done(tag);
            return;
        }
}

void pending_acks_clear(struct pending_acks *pending_acks)
{
    while (pending_acks->count)
        ack_done(pending_acks->tags[--pending_acks->count]);
}
