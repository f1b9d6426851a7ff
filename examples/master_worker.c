/*
 * A job that outlives its workers. Rank 0 hands out batches; when a worker dies, or its node does,
 * the call that waits for it returns an error and its batch goes to another. It needs Open MPI 5.
 *
 *     mpicc examples/master_worker.c -o master_worker
 *     mpilite --on-failure continue -hostfile hosts ./master_worker [VICTIM]
 *
 * Kill a worker while it runs, or name a rank as VICTIM and that one kills itself in its first batch.
 */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { BATCHES = 40, BATCH_SIZE = 1000, NONE = -1, LOST = -2 };

static long compute(int batch)
{
    long sum = 0;
    for (long i = 1; i <= BATCH_SIZE; i++)
        sum += (long)batch * BATCH_SIZE + i;
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL); /* as if it were hard */
    return sum;
}

static void work(int doomed)
{
    int batch;
    while (MPI_Recv(&batch, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
           batch != NONE) {
        long sum = compute(batch);
        if (doomed)
            raise(SIGKILL);
        MPI_Send(&sum, 1, MPI_LONG, 0, 0, MPI_COMM_WORLD);
    }
}

struct master {
    int todo[BATCHES], left; /* a stack of the batches that nobody has */
    int *held;               /* by each worker: a batch, NONE or LOST */
    long total;
};

static void lose(struct master *master, int worker)
{
    printf("worker %d is lost; batch %d goes to another\n", worker, master->held[worker]);
    master->todo[master->left++] = master->held[worker];
    master->held[worker] = LOST;
}

static void give(struct master *master, int worker)
{
    master->held[worker] = master->todo[--master->left];
    if (MPI_Send(&master->held[worker], 1, MPI_INT, worker, 0, MPI_COMM_WORLD) != MPI_SUCCESS)
        lose(master, worker);
}

/* It names the worker, where MPI_ANY_SOURCE could not tell whose death an error means. */
static void collect(struct master *master, int worker)
{
    long sum;
    if (MPI_Recv(&sum, 1, MPI_LONG, worker, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) != MPI_SUCCESS) {
        lose(master, worker);
        return;
    }
    printf("worker %d finished batch %d\n", worker, master->held[worker]);
    master->total += sum;
    master->held[worker] = NONE;
}

static long lead(int size)
{
    struct master master = {.held = malloc((size_t)size * sizeof(int))};
    if (!master.held)
        abort();
    for (int batch = BATCHES - 1; batch >= 0; batch--)
        master.todo[master.left++] = batch;
    for (int worker = 1; worker < size; worker++)
        master.held[worker] = NONE;

    while (master.left > 0) {
        int busy = 0;
        for (int worker = 1; worker < size && master.left > 0; worker++)
            if (master.held[worker] == NONE)
                give(&master, worker);
        for (int worker = 1; worker < size; worker++)
            if (master.held[worker] >= 0) {
                collect(&master, worker);
                busy++;
            }
        if (!busy) /* no worker is left */
            master.total += compute(master.todo[--master.left]);
    }
    for (int worker = 1; worker < size; worker++)
        if (master.held[worker] == NONE)
            MPI_Send(&master.held[worker], 1, MPI_INT, worker, 0, MPI_COMM_WORLD);
    free(master.held);
    return master.total;
}

int main(int argc, char **argv)
{
    int rank, size, alive;
    long total = 0;
    MPI_Comm survivors;

    MPI_Init(&argc, &argv);
    setvbuf(stdout, NULL, _IOLBF, 0);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0)
        total = lead(size);
    else
        work(argc > 1 && strtol(argv[1], NULL, 10) == rank);

    /* Collective calls work again on a communicator without the dead. */
    MPIX_Comm_shrink(MPI_COMM_WORLD, &survivors);
    MPI_Comm_size(survivors, &alive);
    MPI_Barrier(survivors);
    if (rank == 0)
        printf("total %ld, with %d of %d ranks left\n", total, alive, size);
    MPI_Comm_free(&survivors);
    MPI_Finalize();
    return 0;
}
