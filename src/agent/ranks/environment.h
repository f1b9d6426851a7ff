/* What a rank starts with: its environment, its directory and its CPUs. */
#ifndef AGENT_RANKS_ENVIRONMENT_H
#define AGENT_RANKS_ENVIRONMENT_H

#include "agent/ranks/table.h"
#include "common/launch.h"

/* The variables that all ranks of this rank's app share here. The keeper adds those that depend on files. */
struct environment environment_for_app(const struct rank *rank);
/* Fills in the rank's own variables and CPUs. */
void environment_for_rank(const struct rank *rank, struct launch *launch);
/* If this node lacks the network that -iface wants, a message to free. Otherwise NULL. */
char *environment_network_problem(const char *wanted);

/*
 * The name or address at which other ranks reach this node; `alone` if there is no other node. Handed
 * over.
 */
char *environment_own_address(bool alone);

#endif
