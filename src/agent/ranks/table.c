#include "agent/ranks/table.h"

#include <stdlib.h>

static struct {
    struct rank **all;
    size_t count;
} ranks;

void ranks_add(const struct rank *rank)
{
    *APPEND(ranks.all, ranks.count) = mem_copy(rank, sizeof *rank);
}

size_t ranks_count(void)
{
    return ranks.count;
}

struct rank *ranks_at(size_t index)
{
    return ranks.all[index];
}

static int compare_proc(const void *proc, const void *rank)
{
    uint32_t wanted = *(const uint32_t *)proc, found = (*(struct rank *const *)rank)->proc;
    return (wanted > found) - (wanted < found);
}

struct rank *ranks_find(uint32_t proc)
{
    struct rank **found =
        ranks.count ? bsearch(&proc, ranks.all, ranks.count, sizeof(struct rank *), compare_proc) : NULL;
    return found ? *found : NULL;
}
