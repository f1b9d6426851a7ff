/* In the keeper: the variables for MPI libraries that depend on this node, those of fast start and -iface. */
#ifndef KEEPER_MPI_VARIABLES_H
#define KEEPER_MPI_VARIABLES_H

#include "mpilite.h"

/*
 * Adds them to the app that exec_choose has taken, and takes back those defaults that the library's
 * settings files set. `note` frees its text.
 */
void mpi_variables_add(const struct job *job, uint32_t node, void (*note)(enum note level, char *text));

#endif
