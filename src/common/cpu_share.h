/*
 * The binding of a job that has named none: each rank gets an even share of its node's CPUs. Threaded
 * libraries size themselves by that share, and no CPU is left idle.
 */
#ifndef COMMON_CPU_SHARE_H
#define COMMON_CPU_SHARE_H

#include "common/environ.h"
#include "mpilite.h"

struct shares {
    struct cpuset pool;   /* all that the job may use: the node's, or under --queue the shares of its slots */
    struct strings lists; /* for each rank; none if the ranks outnumber the pool's CPUs */
    uint32_t cpus, cores; /* of the smallest share; 0 with no lists */
};

struct shares cpu_shares(const struct topology *topology, const struct host *host, uint32_t ranks);

#define ANY_CPUS UINT32_MAX

/*
 * The most threads that a command, a script or a NAME=VALUE asks for in a rank, or 0. It is ANY_CPUS if the
 * number cannot be read, or if the text names CPUs of its own.
 */
uint32_t cpu_share_wanted_by(const char *text);
uint32_t cpu_share_wanted_by_any(const struct strings *texts);

/* Tells a rank its share and the pool, for cpu_share_leave. */
void cpu_share_add_variable(struct environment *env, const char *share, const struct cpuset *pool);
/* An mpilite that a rank has started moves to the outer job's whole pool, unless the user has moved it. */
void cpu_share_leave(void);

#endif
