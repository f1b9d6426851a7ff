/*
 * When ranks on several nodes open a file with MPI-IO, Open MPI's first rank makes FILE-JOB-PID.lock beside
 * it. A node that does not see the lock does not share the directory, and the job then hangs without a word.
 */
#ifndef AGENT_QUERIES_IO_LOCKS_H
#define AGENT_QUERIES_IO_LOCKS_H

#include "base/proc.h"
#include "base/text.h"

/*
 * Adds the locks in `directory` and one level below, by relative paths. Returns one that is younger than
 * `rank`, and old enough for every node to have seen it; or "".
 */
const char *io_locks_find(const char *directory, const struct process *rank, struct strings *locks);

#endif
