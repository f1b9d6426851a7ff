/* A node's part in explaining a job that fails or hangs. MSG_DIAGNOSE begins with the step. */
#ifndef AGENT_QUERIES_DIAGNOSIS_H
#define AGENT_QUERIES_DIAGNOSIS_H

#include "transport.h"

enum diagnosis_step {
    /* The job is about to end. The node stays until DIAGNOSIS_OVER, or for two seconds at most. */
    DIAGNOSIS_STAY,
    DIAGNOSIS_LOOK, /* an app. A node with ranks answers with one row of the cells below */
    DIAGNOSIS_OVER,
};

/* A cell is "" for no, for none, and if the node could not tell. */
enum diagnosis_cell {
    SEEN_MPI_BEGUN,
    SEEN_CONNECTING,
    SEEN_LIBRARY, /* MPI's */
    SEEN_FINGERPRINT,
    SEEN_NEW_LOCK, /* the one that io_locks_find returns */
    SEEN_LOCKS,    /* each between two newlines */
};

void diagnosis_take(struct frame *frame);
bool diagnosis_over(void);

#endif
