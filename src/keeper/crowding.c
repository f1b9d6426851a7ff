#include "keeper/crowding.h"

#include <string.h>

#include "common/cpu_share.h"
#include "keeper/cgroup.h"
#include "keeper/neighbours.h"
#include "keeper/ticker.h"

/* Every program gets all of these, since a script may start any library. */
static const char *const polite[] = {
    "OMPI_MCA_mpi_yield_when_idle=1",
    "I_MPI_WAIT_MODE=1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE=1", /* MPICH 5 */
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT=32",
};

static struct {
    struct cpuset pool;
    uint32_t ranks; /* as the neighbours know them */
    bool uses_ticker;
} job;

/* The threads of a rank that has not been told how many to start. 0 leaves that to its share. */
static uint32_t choose_threads(const struct cpu_claim *claim, double ranks, double cpus, bool torch)
{
    uint32_t each = (uint32_t)GREATER(cpus / claim->ranks, 1);
    if (ranks > cpus)
        return 1;
    /* No library counts a quota, and some builds of PyTorch do not count their share. */
    if (cpus < cpuset_count(&claim->pool))
        return each;
    return torch ? claim->share_cores : 0;
}

void crowding_announce(const struct cpu_claim *claim)
{
    job.pool = claim->pool;
    neighbours_tell(job.ranks = claim->ranks, &job.pool);
}

struct crowding crowding_judge(const struct cpu_claim *claim, const struct strings *env, const char *command,
                               bool torch)
{
    uint32_t wanted = GREATER(cpu_share_wanted_by(command), cpu_share_wanted_by_any(env));
    uint32_t pool = cpuset_count(&claim->pool), threads = wanted && wanted != ANY_CPUS ? wanted : 1;
    double quota = cgroup_cpu_quota(), cpus = quota ? LESSER(quota, pool) : pool;
    double others = neighbours_count(&job.pool);
    bool crowded = pool && claim->ranks * threads + others > cpus;
    struct crowding crowding = {.takes_shares = wanted <= claim->share_cpus && claim->ranks + others <= pool};
    for (size_t i = 0; crowded && i < COUNT(polite); i++)
        strings_add(&crowding.variables, polite[i]);
    /* Each job's threads fill its shares, so those of two jobs meet even where the ranks fit. */
    if (crowded || others)
        strings_add(&crowding.variables, "OMP_WAIT_POLICY=passive");
    /* GROMACS refuses OMP_NUM_THREADS beside a -ntomp that differs. */
    uint32_t count =
        pool && !strstr(command, "-ntomp") ? choose_threads(claim, claim->ranks + others, cpus, torch) : 0;
    if (count)
        strings_add_format(&crowding.variables, "OMP_NUM_THREADS=%u", count);
    if (crowding.variables.count)
        crowding.reason = text_format(
            "%u rank(s) of %u thread(s), and %.3g%s of other jobs, on %.3g CPU(s)%s", claim->ranks, threads,
            others, others > pool ? " or more" : "", cpus, cpus < pool ? " by the quota" : "");
    return crowding;
}

void crowding_use_ticker(void)
{
    job.uses_ticker = true;
    crowding_review(job.ranks);
}

void crowding_review(uint32_t ranks)
{
    if (ranks != job.ranks)
        neighbours_tell(job.ranks = ranks, &job.pool);
    if (job.uses_ticker && ranks && ranks + neighbours_count(&job.pool) > cpuset_count(&job.pool))
        ticker_start(&job.pool);
    else
        ticker_stop();
}
