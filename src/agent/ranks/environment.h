/* What a rank starts with: its environment, its directory and its CPUs. */
#ifndef AGENT_RANKS_ENVIRONMENT_H
#define AGENT_RANKS_ENVIRONMENT_H

#include "agent/ranks/table.h"
#include "common/launch.h"

/* What all ranks of this rank's app share, for the caller to free. */
/* Those of its variables that only mpilite has asked for are also added to `chosen`. */
struct app environment_for_app(const struct rank *rank, struct strings *chosen);
/* Fills in the launch's variables and CPUs. */
void environment_for_rank(const struct rank *rank, struct launch *launch);
/* If this node lacks the network that -iface wants, a message to free. Otherwise NULL. */
char *environment_network_problem(const char *wanted);

/* The name or address at which other ranks reach this node; `alone` if there is no other node. Handed over.
 */
char *environment_own_address(bool alone);

#endif
