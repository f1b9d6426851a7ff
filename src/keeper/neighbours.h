/*
 * The same user's other jobs on this node. Each keeper leaves a link in its scratch directory in /dev/shm,
 * whose target is its number of ranks and their CPUs, as in "4 0-7". Jobs without /dev/shm go unseen.
 */
#ifndef KEEPER_NEIGHBOURS_H
#define KEEPER_NEIGHBOURS_H

#include "base/cpuset.h"

/* Tells other jobs of these ranks. It never waits for a file system. */
void neighbours_tell(uint32_t ranks, const struct cpuset *pool);
/*
 * How many of their ranks fall on these CPUs. Tell before you count: then of two jobs that start at once, at
 * least one sees the other. Counting stops once they outnumber the CPUs, so that many jobs on one node do not
 * all read one another.
 */
double neighbours_count(const struct cpuset *pool);

#endif
