/*
 * What the first world must learn from its nodes before it starts: the hardware that placement depends on,
 * the CPU types for --ship, and rank 0's address for --torch. Most jobs need none of them.
 */
#ifndef COORDINATOR_SURVEY_H
#define COORDINATOR_SURVEY_H

#include "coordinator/state.h"

/* Gives the pending first world the nodes of these hosts. */
void survey_place(struct machine *machine, const uint32_t *hosts);
/* Whether a question is left. If so, all nodes must have joined before survey_ask. */
bool survey_is_due(const struct machine *machine);
/* Asks the next question. The pending world waits for the answer. */
void survey_ask(struct machine *machine);

#endif
