/*
 * --queue: which slots and GPUs a job takes of those that other jobs leave. A host's slots are numbered from
 * 0, and a rank takes one for each of its cores.
 */
#ifndef PLAN_QUEUE_FIT_H
#define PLAN_QUEUE_FIT_H

#include "plan/plan.h"

/* What other jobs hold on one host. */
struct taken {
    struct cpuset slots, gpus;
};

/*
 * Places the job on free slots, and notes them in each host's `slots` and `gpus`. Those hosts then have no
 * other slot. `taken` has a pointer or NULL for each host, or is NULL itself. Returns false if too few are
 * free.
 */
bool queue_fit(struct plan *plan, struct taken *const *taken);
/* Settles an open count. Returns NULL, or a message to free if the job does not fit even on idle hosts. */
char *queue_fit_idle(struct plan *plan);

#endif
