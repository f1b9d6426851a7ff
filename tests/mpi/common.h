/* What the MPI test programs share. Each one prints plain facts, and the test judges them. */
#ifndef TESTS_MPI_COMMON_H
#define TESTS_MPI_COMMON_H

#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The nth argument, or "". */
static inline const char *word(int argc, char **argv, int n)
{
    return n < argc ? argv[n] : "";
}

static inline bool is(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static inline int rank_in(MPI_Comm comm)
{
    int rank = -1;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size = -1;
    MPI_Comm_size(comm, &size);
    return size;
}

/* 1 + 2 + ... + size, if all members of `comm` really talk to each other. */
static inline int sum_over(MPI_Comm comm)
{
    int mine = rank_in(comm) + 1, sum = 0;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm);
    return sum;
}

/* An attribute of the world, or -1 if it is not set. */
static inline int attribute(int key)
{
    int *value = NULL, found = 0;
    MPI_Comm_get_attr(MPI_COMM_WORLD, key, &value, &found);
    return found ? *value : -1;
}

/* Some libraries unbuffer stdout in MPI_Init, which would split lines. */
static inline void init(void)
{
    static char line[BUFSIZ];
    MPI_Init(NULL, NULL);
    setvbuf(stdout, line, _IOLBF, sizeof line);
}

#endif
