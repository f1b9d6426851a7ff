/* results INPUT: each rank reads a number from INPUT, and writes "MACHINE TOTAL" to the file result.RANK. */
#include <sys/utsname.h>

#include "../mpi/common.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    char text[32], name[32];
    FILE *input = fopen(word(argc, argv, 1), "r");
    if (!input || !fgets(text, sizeof text, input) || fclose(input))
        return 1;
    int own = number(text), total = 0;
    MPI_Allreduce(&own, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    struct utsname system;
    uname(&system);
    snprintf(name, sizeof name, "result.%d", rank_in(MPI_COMM_WORLD));
    FILE *result = fopen(name, "w");
    if (!result)
        return 1;
    fprintf(result, "%s %d\n", system.machine, total);
    return fclose(result) || MPI_Finalize() != MPI_SUCCESS;
}
