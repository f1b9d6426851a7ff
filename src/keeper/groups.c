#include "keeper/groups.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/spawn.h"
#include "base/table.h"
#include "common/orphans.h"

static struct {
    struct kept_rank *ranks; /* those that live, or whose groups may */
    size_t count;
    struct table by_pid; /* those that live */
} kept;

void groups_add(const struct kept_rank *rank)
{
    table_set_index(&kept.by_pid, reader_of(&rank->pid, sizeof rank->pid), (uint32_t)kept.count);
    *APPEND(kept.ranks, kept.count) = *rank;
}

size_t groups_live_ranks(void)
{
    return kept.by_pid.count;
}

/* While we have a child in a group, its number cannot have been reused. */
static bool holds_group(const struct kept_rank *rank)
{
    siginfo_t info;
    return rank->alive || (rank->lifeline[0] >= 0 &&
                           waitid(P_PGID, (id_t)rank->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0);
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

void groups_signal(const struct processes *all, int number)
{
    pid_t *groups = mem_new(kept.count + all->count, sizeof *groups), self = getpid();
    size_t count = 0;
    for (size_t i = 0; i < kept.count; i++)
        if (holds_group(&kept.ranks[i]))
            groups[count++] = kept.ranks[i].pid;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].group == self)
            proc_signal(&all->items[i], number);
        else if (all->items[i].group > 1)
            groups[count++] = all->items[i].group;
    qsort(groups, count, sizeof *groups, compare_pids);
    for (size_t i = 0; i < count; i++)
        if (!i || groups[i] != groups[i - 1])
            kill(-groups[i], number);
    free(groups);
}

size_t groups_signal_job(int number)
{
    struct processes all = proc_descendants(getpid());
    groups_signal(&all, number);
    size_t awake = 0;
    for (size_t i = 0; i < all.count; i++)
        awake += strchr(all.items[i].parent == getpid() ? "RSZ" : "RS", all.items[i].state) != NULL;
    free(all.items);
    return awake;
}

void groups_kill_job(bool spare_nested)
{
    struct processes all = proc_descendants(getpid()), nested = {0};
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++)
        if (spare_nested && orphans_is_nested(&all.items[i], getpid()))
            *APPEND(nested.items, nested.count) = all.items[i];
        else
            all.items[count++] = all.items[i];
    all.count = count;
    groups_signal(&all, SIGKILL);
    for (size_t i = 0; i < nested.count; i++)
        proc_signal(&nested.items[i], SIGCONT);
    free(nested.items);
    free(all.items);
}

void groups_signal_ranks(uint32_t first, uint32_t count, int number)
{
    for (size_t i = 0; i < kept.count; i++)
        if (kept.ranks[i].proc - first < count && kept.ranks[i].alive)
            kill(-kept.ranks[i].pid, number);
}

struct kept_rank *groups_find(pid_t pid)
{
    uint32_t index = table_get_index(&kept.by_pid, reader_of(&pid, sizeof pid));
    return index == NO_INDEX ? NULL : &kept.ranks[index];
}

/* Forgets a dead rank whose group is empty. The last rank takes its place. */
static void release_if_empty(struct kept_rank *rank)
{
    if (rank->alive || (rank->lifeline[0] >= 0 && kill(-rank->pid, 0) == 0))
        return;
    lifeline_release(rank->lifeline);
    *rank = kept.ranks[--kept.count];
    if (rank->alive)
        table_set_index(&kept.by_pid, reader_of(&rank->pid, sizeof rank->pid), (uint32_t)(rank - kept.ranks));
}

void groups_release_empty(void)
{
    for (size_t i = kept.count; i-- > 0;)
        release_if_empty(&kept.ranks[i]);
}

void groups_rank_reaped(struct kept_rank *rank)
{
    table_remove(&kept.by_pid, reader_of(&rank->pid, sizeof rank->pid));
    rank->alive = false;
    release_if_empty(rank);
}

void groups_release_all(void)
{
    for (size_t i = 0; i < kept.count; i++)
        lifeline_release(kept.ranks[i].lifeline);
}
