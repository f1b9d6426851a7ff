/* The coordinator's record of who is where: the nodes, the worlds and their ranks. */
#ifndef COORDINATOR_RECORDS_H
#define COORDINATOR_RECORDS_H

#include "plan/attempt.h"
#include "plan/hostset.h"

struct node_record {
    uint32_t host; /* in the plan; NO_HOST for a head that is not listed */
    enum node_state { NODE_JOINING, NODE_UP, NODE_LOST } state;
    /*
     * Nodes with the same root were started as one tree. It is 0, unless the head has taken over a failed
     * login or started the node for a spawn.
     */
    uint32_t root;
    bool late;  /* added for a spawn */
    bool spare; /* it was asked for its hardware, and then got no rank */
    bool tcp;
    /* It counts as lost because of a LOSS_FAULT, but its agent still runs and serves the nodes behind it. */
    bool still_linked;
    bool unfit;       /* such a fault has kept it from starting ranks */
    bool lacks_files; /* not all of --stage could be sent to it */
    uint64_t greeted_at;
    uint32_t *procs; /* of all worlds, ascending */
    uint32_t proc_count;
};

struct rank_record {
    uint32_t world, rank, node;
    pid_t pid; /* 0 until it has started */
    bool ended, failed;
    bool cancelled;       /* its spawn was refused, so its end is no failure */
    bool library_aborted; /* see FROM_LIBRARY_ABORT */
    int status;
    struct usage usage;
};

struct records {
    const struct attempt *attempt;
    struct plan *plan;
    const char *own_name; /* of this machine */
    struct node_record *nodes;
    struct host *hosts; /* by node */
    uint32_t node_count;
    uint32_t joining, losses; /* how many nodes are NODE_JOINING; how often nodes were lost */
    bool head_has_ranks;
    uint32_t *node_of_host;    /* by host; 0 for the head, and for a host without a node */
    uint32_t *load;            /* by host: its live ranks */
    struct rank_record *ranks; /* by proc */
    uint32_t rank_count, live;
    struct world **worlds; /* a spawned one has no programs any more once its ranks have all ended */
    uint32_t *world_live;  /* by world: its live ranks */
    uint32_t world_count;
};

/*
 * With a node for each host that has a rank; for --check and --clean, for every host. Borrows its
 * arguments.
 */
void records_create(struct records *records, const struct attempt *attempt, const char *own_name);
void records_free(struct records *records);
/* The host's node, which is added as NODE_JOINING if it has none. */
uint32_t records_node(struct records *records, uint32_t host);
/* Takes the world, and gives it its index and procs. */
void records_add_world(struct records *records, struct world *world);
/* Counts a rank as ended. */
void records_end_rank(struct records *records, uint32_t proc);
/* Frees a world, but for the programs of the command line, which are the plan's. */
void records_free_world(struct world *world);

/* A node's row for --ps or --stacks, after the job, the world, the rank and the host. */
struct strings records_row(const struct records *records, uint32_t node, uint32_t proc,
                           const struct strings *cells);
/* "rank 3 on n2". */
void records_put_rank(const struct records *records, uint32_t proc, struct buffer *out);
/* "ranks 0-3,7" for ascending procs. */
void records_put_ranks(const struct records *records, const uint32_t *procs, size_t count,
                       struct buffer *out);
/* How many nodes have ranks. */
uint32_t records_busy_nodes(const struct records *records);

#endif
