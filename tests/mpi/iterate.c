/*
 * iterate STEPS MILLISECONDS [CHECKPOINT]: a long job to suspend, kill and restart.
 * Rank 0 prints "attempt A from step K", "step K" after each step, and at last "answer X", where
 * X = STEPS (STEPS + 1) / 2 * SIZE (SIZE + 1) / 2. When MPILITE_RESTART is above 0 it resumes from
 * CHECKPOINT.
 */
#include "common.h"

struct progress {
    long step, total;
};

static void load(const char *path, struct progress *progress)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return;
    if (fread(progress, sizeof *progress, 1, file) != 1)
        MPI_Abort(MPI_COMM_WORLD, 3);
    fclose(file);
}

/* By renaming, since the node may lose power at any moment. */
static void save(const char *path, const struct progress *progress)
{
    char draft[4096];
    snprintf(draft, sizeof draft, "%s.new", path);
    FILE *file = fopen(draft, "wb");
    if (!file || fwrite(progress, sizeof *progress, 1, file) != 1 || fclose(file) || rename(draft, path)) {
        perror(path);
        MPI_Abort(MPI_COMM_WORLD, 3);
    }
}

int main(int argc, char **argv)
{
    int steps = number(word(argc, argv, 1)), milliseconds = number(word(argc, argv, 2));
    const char *checkpoint = word(argc, argv, 3), *restart = getenv("MPILITE_RESTART");
    int attempt = restart ? number(restart) : 0;
    struct progress progress = {0, 0};

    init();
    bool first = rank_in(MPI_COMM_WORLD) == 0;
    if (first) {
        if (attempt > 0)
            load(checkpoint, &progress);
        printf("attempt %d from step %ld\n", attempt, progress.step);
    }
    MPI_Bcast(&progress, sizeof progress, MPI_BYTE, 0, MPI_COMM_WORLD);
    while (progress.step < steps) {
        usleep((useconds_t)milliseconds * 1000);
        progress.step++;
        progress.total += progress.step * sum_over(MPI_COMM_WORLD);
        if (first && *checkpoint)
            save(checkpoint, &progress);
        if (first)
            printf("step %ld\n", progress.step);
    }
    if (first)
        printf("answer %ld\n", progress.total);
    MPI_Finalize();
    return 0;
}
