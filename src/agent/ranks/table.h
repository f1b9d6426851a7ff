/* The ranks of this node, of all worlds. */
#ifndef AGENT_RANKS_TABLE_H
#define AGENT_RANKS_TABLE_H

#include <sys/types.h>

#include "mpilite.h"

struct rank {
    uint32_t proc;
    const struct world *world;
    uint32_t app;
    uint32_t local, local_size; /* among its world's ranks here */
    uint32_t on_node;           /* among the ranks of all worlds here */
    /* this node's number in the world, by lowest rank, and how many nodes the world has */
    uint32_t node, nodes;
    enum { RANK_QUEUED, RANK_STARTING, RANK_RUNNING, RANK_GONE } state;
    pid_t pid;
    struct output_source *outputs[2];
    struct connection *connections[2]; /* by enum client_kind */
};

/* Adds a copy of `rank`, whose proc must be the highest so far. */
void ranks_add(const struct rank *rank);
/* Ranks are in order of proc, and last as long as the process. */
size_t ranks_count(void);
struct rank *ranks_at(size_t index);
/* NULL if the proc is not on this node. */
struct rank *ranks_find(uint32_t proc);

#endif
