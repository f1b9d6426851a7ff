/* What follows from the description of a job: its times, its readers and the numbers of its nodes. */
#include "mpilite.h"

#include <stdlib.h>
#include <sys/resource.h>

const int job_limits[LIMIT_COUNT] = {RLIMIT_STACK, RLIMIT_CORE,    RLIMIT_NOFILE,
                                     RLIMIT_FSIZE, RLIMIT_MEMLOCK, RLIMIT_AS};

uint32_t job_beat(const struct job *job)
{
    /* TCP sends again 12.6 s into a cut. Beats a second apart keep that within the default timeout. */
    return GREATER(LESSER(job->settings.node_timeout / 5, 1000), 1);
}

uint64_t job_lease(const struct job *job)
{
    return job->settings.node_timeout + 2 * (uint64_t)job_beat(job);
}

uint64_t job_time_to_end(const struct job *job, uint32_t count)
{
    /* After the grace, a node kills its ranks and removes its files; then the nodes above it exit. */
    enum { TIDYING = 500 };
    return (uint64_t)job->settings.grace + (count > 1 ? 2 * TIDYING : TIDYING);
}

uint64_t job_time_to_end_if_frozen(const struct job *job, uint32_t count)
{
    /* The frozen agent's parent closes its link within three beats, and its keeper sees that in the next. */
    return 4 * (uint64_t)job_beat(job) + job_time_to_end(job, count);
}

uint64_t job_time_to_end_in_silence(const struct job *job, uint32_t count)
{
    return job->settings.node_timeout + job_time_to_end_if_frozen(job, count);
}

uint64_t job_time_to_lapse(const struct job *job, uint32_t count)
{
    uint32_t fanout = job->settings.fanout;
    uint64_t wait = job_time_to_end_in_silence(job, count);
    for (; count > 1; count = (count - 1 + fanout - 1) / fanout)
        wait += job_lease(job);
    return wait;
}

void job_fit_readers(const struct job *job, uint32_t size)
{
    if (job->settings.reader_count)
        job->settings.readers->count = LESSER(job->settings.readers->count, size);
}

bool job_reads_stdin(const struct job *job, uint32_t proc)
{
    for (uint32_t i = 0; i < job->settings.reader_count; i++)
        if (proc - job->settings.readers[i].first < job->settings.readers[i].count)
            return true;
    return false;
}

uint32_t *number_nodes(const uint32_t *nodes, uint32_t size)
{
    uint32_t highest = 0, count = 0;
    for (uint32_t i = 0; i < size; i++)
        highest = GREATER(highest, nodes[i]);
    uint32_t *seen = mem_new((size_t)highest + 1, sizeof *seen), *numbers = mem_new(size, sizeof *numbers);
    for (uint32_t i = 0; i < size; i++) {
        if (!seen[nodes[i]])
            seen[nodes[i]] = ++count;
        numbers[i] = seen[nodes[i]] - 1;
    }
    free(seen);
    return numbers;
}

bool directory_is_in_home(const char *directory)
{
    return text_equal(directory, "~") || text_starts(directory, "~/");
}

bool directory_is_rooted(const char *directory)
{
    return *directory == '/' || directory_is_in_home(directory);
}
