/*
 * Fast start: the variables that keep an MPI library from probing for hardware that this node lacks. Nothing
 * is skipped that could find a device, or that a variable or a settings file has an opinion about.
 */
#ifndef KEEPER_FAST_START_H
#define KEEPER_FAST_START_H

#include "keeper/mpi_config.h"

/* Adds NAME=VALUE to `added`, and to `reasons` why something was left alone. `scratch` may be "". */
void fast_start_choose(const struct mpi_config *config, const char *scratch, struct strings *added,
                       struct strings *reasons);

#endif
