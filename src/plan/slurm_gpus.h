/*
 * How many GPUs a Slurm allocation has on each host. Where it was asked for with --gpus or --gpus-per-task, a
 * step of one task on one node inherits a count that is wrong for it, and no variable tells the right one.
 */
#ifndef PLAN_SLURM_GPUS_H
#define PLAN_SLURM_GPUS_H

#include "plan/hostset.h"

/*
 * Asks scontrol, if the allocation is of that kind, and sets each host's `step_gpus`. It waits for `timeout`
 * milliseconds at most. Returns NULL, or a warning to free.
 */
char *slurm_gpus_read(struct hostset *hosts, uint32_t timeout);

#endif
