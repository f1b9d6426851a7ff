/* The ranks of this node: starting them, a few at a time, and reporting how they end. */
#ifndef AGENT_RANKS_START_H
#define AGENT_RANKS_START_H

#include <sys/types.h>

#include "transport.h"

struct rank {
    uint32_t proc;
    const struct world *world;
    uint32_t app;
    uint32_t local, local_size; /* among its world's ranks here */
    uint32_t on_node;           /* among the ranks of all worlds here */
    uint32_t node, nodes;       /* numbered by their lowest rank */
    enum { RANK_QUEUED, RANK_STARTING, RANK_RUNNING, RANK_GONE } state;
    pid_t pid;
    struct outlet *outlets[2];
    struct connection *connections[2]; /* by enum client_kind */
};

/* In order of proc. They last as long as the process. */
struct rank *const *ranks_all(size_t *count);
struct rank *ranks_find(uint32_t proc);

void ranks_add_world(struct frame *frame);
/* Those of a range of procs that have not started never will. */
void ranks_cancel(struct reader range);
void ranks_cancel_all(void);

void ranks_started(uint32_t proc, pid_t pid);
void ranks_ended(uint32_t proc, struct rank_exit exit);

#endif
