/* Failures in words: what happened, where, and what to do next. Strings are handed over. */
#ifndef COORDINATOR_EXPLAIN_H
#define COORDINATOR_EXPLAIN_H

#include "coordinator/orders.h"
#include "coordinator/records.h"

/* The job's status if this is its first failure; 0 if it is none. */
int fate_status(const struct fate *fate);
char *explain_fate(const struct census *census, uint32_t proc, const struct fate *fate);

/* A node that never came up, without its name. `*cause` is the same for all that failed alike. */
char *explain_launch(const struct census *census, uint32_t node, const struct loss *loss, char **cause);

/* Nodes that were up and were lost in the same way, and those that were reached through them. */
struct casualties {
    struct loss loss;
    uint32_t *nodes, *behind;
    size_t count, behind_count;
};

char *explain_loss(const struct census *census, const struct casualties *lost);
char *explain_laggards(const struct census *census, const struct answers *answers);

#endif
