/* What a rank starts with: its environment, its directory and its CPUs. */
#ifndef AGENT_PROVISION_H
#define AGENT_PROVISION_H

#include "agent/program.h"
#include "agent/ranks.h"

/*
 * Fills in the launch's variables and CPUs. With `program`, also what all ranks of the app share,
 * for the caller to free.
 */
void provision_rank(const struct rank *rank, struct launch *launch, struct app *program);

#endif
