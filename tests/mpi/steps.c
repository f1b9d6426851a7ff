/*
 * steps COUNT: a solver's inner loop, for the benchmarks. Each step has a little arithmetic, an exchange with
 * the neighbours and a reduction. Built as steps_threaded, it does the arithmetic with OpenMP.
 */
#include "common.h"

enum { CELLS = 20000, HALO = 64 };

int main(int argc, char **argv)
{
    static double cells[CELLS], halo[HALO];
    double total = 0;
    init();
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int step = number(word(argc, argv, 1)); step > 0; step--) {
        double sum = 0;
#ifdef _OPENMP
#pragma omp parallel for reduction(+ : sum)
#endif
        for (int i = 0; i < CELLS; i++)
            sum += cells[i] = cells[i] / 2 + i % 7;
        MPI_Sendrecv(cells, HALO, MPI_DOUBLE, (rank + 1) % size, 0, halo, HALO, MPI_DOUBLE,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&sum, &total, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    if (!rank)
        printf("total %.0f\n", total);
    return MPI_Finalize();
}
