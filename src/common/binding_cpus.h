/*
 * The parts of common/binding.h: cpu_map.c chooses CPUs by the rules, and cpu_pins.c by the user's own
 * lists.
 */
#ifndef COMMON_BINDING_CPUS_H
#define COMMON_BINDING_CPUS_H

#include "common/binding.h"

void cpu_map_ranks(const struct binding *binding, const struct topology *topology,
                   const struct node_ranks *node, struct bindings *result);
void cpu_pin_ranks(const struct binding *binding, const struct topology *topology,
                   const struct node_ranks *node, struct bindings *result);

/* Each records the first problem of its kind; a refusal replaces a warning. They take the text over. */
void bindings_refuse(struct bindings *result, char *problem);
void bindings_share(const struct binding *binding, struct bindings *result, char *problem);

#endif
