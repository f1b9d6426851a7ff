/* In the keeper: the ranks with their process groups, and signalling all that they have started. */
#ifndef KEEPER_GROUPS_H
#define KEEPER_GROUPS_H

#include "base/proc.h"

struct kept_rank {
    uint32_t proc;
    pid_t pid;
    uint64_t started_at;
    bool alive;
    bool was_exiting;                   /* when the job was told to end */
    uint64_t others_cpu, others_memory; /* at that moment, of the rest of its group */
    int lifeline[2];
};

/* Adds a copy of a rank that has started. */
void groups_add(const struct kept_rank *rank);
size_t groups_live_ranks(void);
/* The live rank with this pid, or NULL. Borrowed until a rank is added or released. */
struct kept_rank *groups_find(pid_t pid);
void groups_rank_reaped(struct kept_rank *rank);
/* Releases the dead ranks whose groups have emptied since, or a job that keeps spawning runs out of
 * descriptors. */
void groups_release_empty(void);
/* Lets every group outlive the keeper. */
void groups_release_all(void);

/* Signals once each group of a rank or of these processes. `timeout`, gdb and daemons have groups of their
 * own. */
void groups_signal(const struct processes *all, int number);
/*
 * Signals every process of the job, and returns how many were not stopped before. A zombie child counts,
 * because it may have left a child that was not seen.
 */
size_t groups_signal_job(int number);
/* An mpilite inside the job that is spared, but has lost its ranks and its front, removes its files and
 * leaves. */
void groups_kill_job(bool spare_nested);
/* Signals the groups of the live ranks among these procs. */
void groups_signal_ranks(uint32_t first, uint32_t count, int number);

#endif
