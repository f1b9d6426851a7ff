/*
 * This node's servers of --share. They are the agent's helpers, so they are neither suspended nor swept with
 * the ranks, and they never enter their own mounts.
 *
 * A rank whose request a server has taken cannot die before that answers or ends. So the servers end as soon
 * as the head may no longer answer.
 */
#ifndef AGENT_RANKS_SHARE_LINK_H
#define AGENT_RANKS_SHARE_LINK_H

#include "transport.h"

/* Takes the descriptor over. */
void share_link_start(uint32_t mount, int fuse);
/* Takes MSG_SHARE_REPLY. */
void share_link_reply(struct frame *frame);
/* The job is ending. The servers last while its ranks may still write. */
void share_link_end(struct end_order order);
void share_link_stop(void);

#endif
