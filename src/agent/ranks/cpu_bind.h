/* CPU binding: cuts the inherited CPU mask into units, by the topology under /sys. */
#ifndef AGENT_RANKS_CPU_BIND_H
#define AGENT_RANKS_CPU_BIND_H

#include <sched.h>

#include "mpilite.h"

struct binding {
    cpu_set_t cpus;
    char *list;     /* as the kernel writes it: 0-3,8 */
    char *locality; /* for PMIx: SK0:L30:L21:L11:CR1:HT1:NM0 */
};

struct topology;

/* `root` is "/sys" outside tests. NULL if the topology cannot be read. */
struct topology *topology_read(const char *root, const cpu_set_t *allowed);
void topology_free(struct topology *topology);
/* The `width` units of the node's `index`th rank, wrapping round. */
struct binding binding_for(const struct topology *topology, enum bind_unit unit, uint32_t width,
                           uint32_t index);
void binding_free(struct binding *binding);

#endif
