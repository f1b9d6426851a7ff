/* Failures in words: what happened, where, and what to do next. Strings are handed over. */
#ifndef COORDINATOR_EXPLAIN_H
#define COORDINATOR_EXPLAIN_H

#include "coordinator/machine.h"

/* The status that a rank's exit would give the job; 0 if it is no failure. */
int exit_status(const struct rank_exit *exit);
char *explain_exit(const struct records *records, uint32_t proc, const struct rank_exit *exit);

/*
 * Explains a node that never came up, without its name. `*cause` is a key that is the same for all nodes that
 * failed alike.
 */
char *explain_launch(const struct records *records, uint32_t node, const struct loss *loss, char **cause);

/* Nodes that were up and were lost in the same way, and those that were reached through them. */
struct lost_nodes {
    struct loss loss;
    uint32_t *nodes, *behind;
    size_t count, behind_count;
};

char *explain_loss(const struct records *records, const struct lost_nodes *lost);
char *explain_missing_ranks(const struct records *records, const struct answers *answers);

#endif
