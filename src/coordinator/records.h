/* The coordinator's record of who is where: the nodes, the worlds and their ranks. */
#ifndef COORDINATOR_RECORDS_H
#define COORDINATOR_RECORDS_H

#include "plan/attempt.h"
#include "plan/hostset.h"

struct node {
    uint32_t host; /* in the plan; NO_HOST for a head that is not listed */
    enum { NODE_JOINING, NODE_UP, NODE_LOST } state;
    uint32_t root; /* the nearest node above it, or itself, for which the head had to step in */
    bool late;     /* added for a spawn */
    bool tcp;
    enum { FILES_NONE, FILES_SENT, FILES_PARTIAL } files; /* of --stage */
    uint64_t greeted_at;
};

struct rank_record {
    uint32_t world, rank, node;
    pid_t pid;
    bool gone, failed;
    bool cancelled; /* its spawn was refused, so its end is no failure */
    int status;
};

struct records {
    const struct attempt *attempt;
    struct plan *plan;
    struct node *nodes;
    struct host *hosts; /* by node */
    uint32_t node_count, joining;
    uint32_t *node_of_host;
    struct rank_record *members; /* by proc */
    uint32_t member_count, live;
    struct world **worlds;
    uint32_t world_count;
};

/* With a node for each host that has a rank, or without ranks for every host. */
void records_create(struct records *records, const struct attempt *attempt);
/* The host's node, which is added as joining if it has none. */
uint32_t records_node(struct records *records, uint32_t host);
/* Takes the world, and gives it its index and procs. */
void records_add_world(struct records *records, struct world *world);

/* "rank 3 on n2". */
void records_put_member(const struct records *records, uint32_t proc, struct buffer *out);
/* "ranks 0-3, 7" for ascending procs. */
void records_put_ranks(const struct records *records, const uint32_t *procs, size_t count,
                       struct buffer *out);
/* How many nodes have ranks. */
uint32_t records_busy_nodes(const struct records *records);
/* The command line's programs, as the user would type them; handed over. */
char *records_command(const struct records *records);
uint32_t records_size(const struct records *records);

#endif
