/* The limits of the cgroup in which the keeper runs, as in a container. Both versions of cgroups are read. */
#ifndef KEEPER_CGROUP_H
#define KEEPER_CGROUP_H

#include "base/text.h"

/*
 * The directories of this process's cgroup for a controller, such as "memory", and of all above it. A limit
 * in any of them holds.
 */
struct strings cgroup_directories(const char *controller, bool *version_1);
/* How many CPUs' worth of time the quota allows, or 0 if there is none. */
double cgroup_cpu_quota(void);

#endif
