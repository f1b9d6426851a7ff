/*
 * solver INPUT: the program of docs/guide.md. tests/cluster/guide.sh builds it, with OpenMP.
 * Each rank prints its host and its number of threads, and rank 0 writes 1 + 2 + ... + SIZE to INPUT.result.
 * A first word in INPUT of "deadlock", "crash" or "leak" asks for that fault. With "long" it counts steps
 * in the file "checkpoint", from where that file left off, until there is a file "enough".
 */
#include "common.h"

#include <signal.h>

static void read_word(const char *path, char text[32])
{
    FILE *file = fopen(path, "r");
    if (!file)
        return;
    if (fscanf(file, "%31s", text) != 1)
        text[0] = '\0';
    fclose(file);
}

/* By renaming, since the node may lose power at any moment. */
static void write_number(const char *path, int value)
{
    char draft[4096];
    snprintf(draft, sizeof draft, "%s.new", path);
    FILE *file = fopen(draft, "w");
    if (!file || fprintf(file, "%d\n", value) < 0 || fclose(file) || rename(draft, path))
        MPI_Abort(MPI_COMM_WORLD, 3);
}

static void take_steps(int rank)
{
    char saved[32] = "0";
    read_word("checkpoint", saved);
    for (int step = number(saved) + 1, enough = 0; !enough; step++) {
        usleep(50000);
        if (rank == 0) {
            write_number("checkpoint", step);
            printf("step %d\n", step);
            enough = access("enough", F_OK) == 0;
        }
        MPI_Bcast(&enough, 1, MPI_INT, 0, MPI_COMM_WORLD);
    }
}

static void leak(void)
{
    static char *volatile block;
    for (int i = 0; i < 64; i++) {
        block = malloc(1 << 20);
        if (block)
            memset(block, 1, 1 << 20);
    }
}

int main(int argc, char **argv)
{
    char task[32] = "", host[256] = "", result[4000];
    int threads = 0;

    init();
    int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    read_word(word(argc, argv, 1), task);
    if (!*task)
        MPI_Abort(MPI_COMM_WORLD, 2);
#pragma omp parallel reduction(+ : threads)
    threads++;
    gethostname(host, sizeof host - 1);
    printf("rank %d of %d on %s, threads %d\n", rank, size, host, threads);

    if (is(task, "deadlock"))
        MPI_Recv(&threads, 1, MPI_INT, (rank + 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (is(task, "crash") && rank == size - 1)
        raise(SIGSEGV);
    if (is(task, "leak") && rank == size - 1)
        leak();
    if (is(task, "long"))
        take_steps(rank);

    int sum = sum_over(MPI_COMM_WORLD);
    snprintf(result, sizeof result, "%s.result", word(argc, argv, 1));
    if (rank == 0)
        write_number(result, sum);
    MPI_Finalize();
    return 0;
}
