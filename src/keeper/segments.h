/*
 * In the keeper: the shared memory files that MPICH, MVAPICH or Intel MPI has made but not announced. Other
 * jobs use the same names, so each needs evidence. Those that are found go to scratch_note_leftover.
 */
#ifndef KEEPER_SEGMENTS_H
#define KEEPER_SEGMENTS_H

#include <stdint.h>

/* Call it before killing descendants: those that they have mapped and not yet unlinked. */
void segments_note_mapped(void);
/*
 * A rank gets SIGBUS when it first writes to such a file in a full /dev/shm. Call it once the job is gone:
 * those that were made between these times, by wall_clock, were never filled, and are open in no process.
 */
void segments_note_unfilled(uint64_t from, uint64_t to);
/*
 * After a SIGBUS: the size of /dev/shm if it is full, or else 0. Ranks that die give back their room at once,
 * so a small one also counts as full if they could have filled it with the `memory` that they had.
 */
uint64_t segments_size_if_full(uint64_t memory);

#endif
