/*
 * In the keeper: which MPI library the chosen program will load, and what that library's settings files say.
 */
#ifndef KEEPER_MPI_CONFIG_H
#define KEEPER_MPI_CONFIG_H

#include "base/libraries.h"

/* The parts of an MPI library that take settings. A program may have several, or none that can be seen. */
enum mpi_part { PART_OPEN_MPI, PART_UCX, PART_INTEL_OFI, PART_COUNT };

struct mpi_config {
    const struct strings *env; /* borrowed: the program's variables */
    const char *library_path;  /* borrowed: what its loader is told, or NULL */
    /* The directory of each part's library, or NULL. */
    char *directories[PART_COUNT];
    /* Why not all of a part's settings are known, or NULL. */
    char *doubts[PART_COUNT];
    bool has_mpich; /* or one of its family other than Intel MPI */
    /* What the files set, as the variables that would override it. Later entries win. */
    struct strings files;
};

/* Adds what a program loads, to a config that has begun with only `env` and `library_path`. */
void mpi_config_read(struct mpi_config *config, const char *program, const struct libraries *libraries,
                     const struct strings *argv);
/*
 * Reads the file of Open MPI 5's launcher. For a program that may be a wrapper, so that Open MPI's own files
 * are not known, it reads those at the usual places too.
 */
void mpi_config_guess_files(struct mpi_config *config);
void mpi_config_free(struct mpi_config *config);

/* The first NAME=VALUE, of the variables or the files, that fits one of the patterns. Or NULL. */
const char *mpi_config_match(const struct mpi_config *config, const char *patterns);

#endif
