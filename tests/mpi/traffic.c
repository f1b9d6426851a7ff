/*
 * Moving data between ranks.
 *   kinds FILE      one-sided, collective and MPI-IO calls; each rank prints "rank R ok", or what was wrong
 *   exchange MIB    the first and the last rank send each other so much; each of them prints "rank R done"
 *   speed           between those two; rank 0 prints the microseconds for 8 bytes one way, and MB/s for 1 MiB
 */
#include "common.h"

enum { MIB = 1 << 20, INTS = MIB / sizeof(int) };

static int rank, size;

static bool all_are(const int *values, int count, int wanted)
{
    for (int i = 0; i < count; i++)
        if (values[i] != wanted)
            return false;
    return true;
}

static int *filled(int value)
{
    int *values = malloc(MIB);
    for (int i = 0; i < INTS; i++)
        values[i] = value;
    return values;
}

static bool one_sided(void)
{
    int *mine = filled(rank), *window = filled(-1), *counter = NULL, one = 1;
    MPI_Win put, add;
    MPI_Win_create(window, MIB, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &put);
    MPI_Win_fence(0, put);
    MPI_Put(mine, INTS, MPI_INT, (rank + 1) % size, 0, INTS, MPI_INT, put);
    MPI_Win_fence(0, put);
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &counter, &add);
    *counter = 0;
    MPI_Win_fence(0, add);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, add);
    MPI_Win_fence(0, add);
    bool good = all_are(window, INTS, (rank + size - 1) % size) && *counter == (rank ? 0 : size);
    MPI_Win_free(&add);
    MPI_Win_free(&put);
    free(window);
    free(mine);
    return good;
}

/* Each round has new buffers, likely at the old addresses: a stale registration would deliver old data. */
static bool collective(void)
{
    bool good = true;
    for (int round = 1; round <= 3; round++) {
        int *mine = filled(round), *sums = filled(0);
        MPI_Allreduce(mine, sums, INTS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        good = good && all_are(sums, INTS, round * size);
        free(mine);
        free(sums);
    }
    return good;
}

static bool file_io(const char *path)
{
    int read = -1;
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    MPI_File_write_at_all(file, rank * (MPI_Offset)sizeof rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_read_at_all(file, (rank + 1) % size * (MPI_Offset)sizeof rank, &read, 1, MPI_INT,
                         MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    return read == (rank + 1) % size;
}

/* Returns the seconds for one way. */
static double ping_pong(int bytes, int rounds)
{
    static char data[MIB];
    int peer = size - 1 - rank;
    double began = MPI_Wtime();
    for (int i = 0; i < 2 * rounds; i++)
        if ((i % 2 == 0) == (rank == 0))
            MPI_Send(data, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, bytes, MPI_CHAR, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return (MPI_Wtime() - began) / (2 * rounds);
}

/* The best of several batches, which leaves out connecting and most disturbances. */
static double best_time(int bytes, int rounds)
{
    double best = ping_pong(bytes, rounds);
    for (int i = 0; i < 20; i++) {
        double time = ping_pong(bytes, rounds);
        best = time < best ? time : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    init();
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    const char *mode = word(argc, argv, 1);
    bool takes_part = rank == 0 || rank == size - 1;
    if (is(mode, "kinds")) {
        bool sided = one_sided(), together = collective(), stored = file_io(word(argc, argv, 2));
        printf("rank %d %s\n", rank,
               !sided      ? "one-sided"
               : !together ? "collective"
               : !stored   ? "file"
                           : "ok");
    } else if (is(mode, "exchange") && takes_part) {
        ping_pong(MIB, number(word(argc, argv, 2)));
        printf("rank %d done\n", rank);
    } else if (is(mode, "speed") && takes_part) {
        double latency = best_time(8, 200), large = best_time(MIB, 5);
        if (rank == 0)
            printf("%.3f %.0f\n", latency * 1e6, MIB / large / 1e6);
    }
    MPI_Finalize();
    return 0;
}
