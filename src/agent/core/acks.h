/*
 * Acknowledgements. An order with a tag is answered with one MSG_ACK, once this node and every child that was
 * sent the order have obeyed it.
 */
#ifndef AGENT_CORE_ACKS_H
#define AGENT_CORE_ACKS_H

#include <stddef.h>
#include <stdint.h>

/* Reports MSG_ACK after `count` calls of ack_done. Tag 0 asks for no acknowledgement, here and below. */
void acks_expect(uint32_t tag, size_t count);
void ack_done(uint32_t tag);

/* The tags of the orders that a child or the keeper has been given, and has yet to acknowledge. */
struct pending_acks {
    uint32_t *tags;
    size_t count;
};

void pending_acks_add(struct pending_acks *pending_acks, uint32_t tag);
/* These call ack_done: for one tag if it is pending, or for all tags of a process that is gone. */
void pending_acks_remove(struct pending_acks *pending_acks, uint32_t tag);
void pending_acks_clear(struct pending_acks *pending_acks);

#endif
