#include "keeper/neighbours.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "common/scratch.h"

#define LINK "ranks"
#define DRAFT "ranks.new"

void neighbours_tell(uint32_t ranks, const struct cpuset *pool)
{
    int directory = scratch_in_memory();
    char *cpus = cpuset_list(pool), *target = text_format("%u %s", ranks, cpus);
    if (directory >= 0 && symlinkat(target, directory, DRAFT) == 0)
        renameat(directory, DRAFT, directory, LINK);
    free(target);
    free(cpus);
}

/* A job's ranks are taken to be spread evenly over its CPUs. */
static double ranks_on(const struct cpuset *pool, const char *scratch)
{
    char target[PATH_MAX] = "", *link = text_format("%s/" LINK, scratch), *list;
    file_readlink(link, target, sizeof target - 1);
    free(link);
    struct cpuset theirs = {0};
    unsigned long ranks = strtoul(target, &list, 10);
    if (!ranks || *list != ' ' || !cpuset_add_list(&theirs, list + 1) ||
        scratch_examine(scratch) != SCRATCH_LIVE)
        return 0;
    uint32_t common = 0;
    FOR_EACH_CPU (number, &theirs)
        common += cpuset_has(pool, number);
    return common ? (double)ranks * common / cpuset_count(&theirs) : 0;
}

/* The job whose rank has started this one is no rival: that rank only waits. */
static bool is_enclosing(const char *scratch)
{
    const char *job = text_variable("MPILITE_JOB");
    return job && text_starts(text_base_name(scratch) + sizeof SCRATCH_PREFIX - 1, job);
}

double neighbours_count(const struct cpuset *pool)
{
    double others = 0, cpus = cpuset_count(pool);
    struct strings scratches = scratch_list_beside();
    for (uint32_t i = 0; i < scratches.count && others <= cpus; i++)
        others += is_enclosing(scratches.items[i]) ? 0 : ranks_on(pool, scratches.items[i]);
    strings_free(&scratches);
    return others;
}
