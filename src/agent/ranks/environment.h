/* What a rank starts with: its environment, its directory and its CPUs. */
#ifndef AGENT_RANKS_ENVIRONMENT_H
#define AGENT_RANKS_ENVIRONMENT_H

#include "agent/ranks/table.h"
#include "common/launch.h"

/*
 * Fills in the launch's variables and CPUs. With `program`, also what all ranks of the app share,
 * for the caller to free.
 */
void environment_for_rank(const struct rank *rank, struct launch *launch, struct app *program);

#endif
