/* In the keeper: the variables for MPI libraries that depend on this node: fast start, crowding and -iface.
 */
#ifndef KEEPER_MPI_VARIABLES_H
#define KEEPER_MPI_VARIABLES_H

#include "common/launch.h"

/*
 * Adds them to the app that exec_choose has taken, and takes back those defaults that the library's
 * settings files set. `note` frees its text. Returns whether the ranks take their even shares.
 */
bool mpi_variables_add(const struct job *job, uint32_t node, const struct cpu_claim *claim,
                       void (*note)(enum note level, char *text));

#endif
