/* The ranks of this node, of all worlds. */
#ifndef AGENT_RANKS_TABLE_H
#define AGENT_RANKS_TABLE_H

#include <sys/types.h>

#include "mpilite.h"

struct rank {
    uint32_t proc;
    struct world *world;
    uint32_t app;
    uint32_t local, local_size; /* among its world's ranks here */
    uint32_t on_node;           /* the lowest number that no other live rank here had */
    /* this node's number in the world, by lowest rank, and how many nodes the world has */
    uint32_t node, nodes;
    enum { RANK_QUEUED, RANK_STARTING, RANK_RUNNING, RANK_GONE } state;
    pid_t pid;
    struct output_source *outputs[2];
    struct buffer last_words;          /* see agent/ranks/last_words.h */
    struct connection *connections[2]; /* by enum client_kind */
};

/* Adds a copy of `rank`, whose proc must be the highest so far. */
void ranks_add(const struct rank *rank);
/*
 * Frees the spawned ranks below `proc` that are gone, and whose output and connections are closed. Indices
 * change with that.
 */
void ranks_forget_finished(uint32_t proc);
/* Ranks are in order of proc. */
size_t ranks_count(void);
struct rank *ranks_at(size_t index);
/* The first rank whose proc is at least this, or NULL. */
struct rank *ranks_from(uint32_t proc);
/* NULL if the proc is not on this node, or is forgotten. */
struct rank *ranks_find(uint32_t proc);

#endif
