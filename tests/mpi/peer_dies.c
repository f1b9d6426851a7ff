/*
 * peer_dies send|recv [wait]: rank 0 blocks in a call to the last rank, which never answers.
 * The last rank prints "victim ready" and kills itself, or with `wait` leaves that to the test.
 * Rank 0 prints "send: proc failed" (or "recv: ..."), and with Open MPI 5 "survivors N sum S".
 */
#include "common.h"

#include <signal.h>

#if OMPI_MAJOR_VERSION >= 5
#include <mpi-ext.h>
#endif

static const char *describe(int error)
{
    int class = MPI_SUCCESS;
    MPI_Error_class(error, &class);
#ifdef MPIX_ERR_PROC_FAILED
    if (class == MPIX_ERR_PROC_FAILED)
        return "proc failed";
#endif
    return class == MPI_SUCCESS ? "no error" : "another error";
}

int main(int argc, char **argv)
{
    static char message[1 << 22]; /* too large for any library to send without the receiver */
    const char *call = word(argc, argv, 1);
    init();
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int rank = rank_in(MPI_COMM_WORLD), victim = size_of(MPI_COMM_WORLD) - 1;
    MPI_Barrier(MPI_COMM_WORLD);

    if (rank == victim) {
        usleep(300000); /* for rank 0 to get into its call */
        printf("victim ready\n");
        while (is(word(argc, argv, 2), "wait"))
            pause();
        raise(SIGKILL);
    } else if (rank == 0) {
        int error = is(call, "send") ? MPI_Send(message, sizeof message, MPI_CHAR, victim, 0, MPI_COMM_WORLD)
                                     : MPI_Recv(message, sizeof message, MPI_CHAR, victim, 0, MPI_COMM_WORLD,
                                                MPI_STATUS_IGNORE);
        printf("%s: %s\n", call, describe(error));
    }
#if OMPI_MAJOR_VERSION >= 5
    MPI_Comm survivors;
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    int sum = sum_over(survivors);
    if (rank == 0)
        printf("survivors %d sum %d\n", size_of(survivors), sum);
    MPI_Comm_free(&survivors);
#endif
    MPI_Finalize();
    return 0;
}
