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

/* The first two are "yes" or "". The last two are "" if no MPI library is found. */
enum diagnosis_cell { SEEN_MPI_BEGUN, SEEN_CONNECTING, SEEN_LIBRARY, SEEN_FINGERPRINT };

void diagnosis_take(struct frame *frame);
bool diagnosis_over(void);

#endif
