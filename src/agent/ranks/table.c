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

void ranks_forget_finished(uint32_t proc)
{
    size_t kept = 0;
    for (size_t i = 0; i < ranks.count; i++) {
        struct rank *rank = ranks.all[i];
        if (rank->world->index && rank->proc < proc && rank->state == RANK_GONE && !rank->outputs[0] &&
            !rank->outputs[1] && !rank->connections[0] && !rank->connections[1])
            free(rank);
        else
            ranks.all[kept++] = rank;
    }
    ranks.count = kept;
}

size_t ranks_count(void)
{
    return ranks.count;
}

struct rank *ranks_at(size_t index)
{
    return ranks.all[index];
}

struct rank *ranks_from(uint32_t proc)
{
    size_t low = 0;
    for (size_t high = ranks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (ranks.all[middle]->proc < proc)
            low = middle + 1;
        else
            high = middle;
    }
    return low < ranks.count ? ranks.all[low] : NULL;
}

struct rank *ranks_find(uint32_t proc)
{
    struct rank *rank = ranks_from(proc);
    return rank && rank->proc == proc ? rank : NULL;
}
