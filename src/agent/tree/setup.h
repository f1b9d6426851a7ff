/* MSG_SETUP: what a parent tells a child agent first. */
#ifndef AGENT_TREE_SETUP_H
#define AGENT_TREE_SETUP_H

#include "agent/tree/tcp_connect.h"
#include "mpilite.h"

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

void put_setup(struct buffer *buffer, const struct setup *setup);
/* Marks the reader bad if it fails. Call setup_free either way. */
struct setup get_setup(struct reader *reader);
void setup_free(struct setup *setup);

#endif
