/* Gives this node's ranks their CPUs and GPUs, as common/binding.h shares them out. */
#ifndef AGENT_RANKS_CPU_BIND_H
#define AGENT_RANKS_CPU_BIND_H

#include "agent/ranks/table.h"
#include "common/launch.h"

/* This node's, read when it is first needed. */
const struct topology *cpu_bind_topology(void);
/*
 * Plans for a new world, whose ranks are those of the table from `first` on, and warns of shared CPUs.
 * Returns NULL, or why they must not start, which is borrowed.
 */
const char *cpu_bind_world(size_t first);
/* Before the first rank of an app: makes the even shares of its world. `live` counts the job's ranks here. */
struct cpu_claim cpu_bind_claim(const struct rank *rank, uint32_t live);
/*
 * Then, once it is known whether that app takes them: tells the MPI service the CPUs of this rank and of the
 * later ones of its world. A rank learns its peers' CPUs as it connects, when they may not have started.
 */
void cpu_bind_settle(const struct rank *rank, bool takes_shares);
/* Adds the variables that name the rank's GPUs. */
void cpu_bind_add_variables(const struct rank *rank, struct environment *env);
/* Fills in the CPUs, and serves --report-bindings. */
void cpu_bind_rank(const struct rank *rank, struct launch *launch);

#endif
