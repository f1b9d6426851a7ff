/*
 * The processes that a dead keeper leaves outside the ranks' groups. They are known by MPILITE_JOB in their
 * environment. And those that were killed, but are slow to go.
 */
#ifndef COMMON_ORPHANS_H
#define COMMON_ORPHANS_H

#include "base/proc.h"

/* How long a sweep leaves an mpilite that runs inside the job to remove its own files. */
enum { NESTED_TIMEOUT = 1000 };
enum { DYING_STEP = 10 };

/*
 * Whether a process of the job is an agent, keeper or helper of such an mpilite. `session` is the
 * keeper's.
 */
bool orphans_is_nested(const struct process *process, pid_t session);
/*
 * For a subreaper that has inherited them: kills its descendants that carry the job's id or are in the
 * keeper's session, or all of them with no `job`. Returns how many it found; call it until that is 0.
 */
size_t orphans_kill(const char *job, pid_t session);
/*
 * For a subreaper that is about to exit: whether a descendant that was killed has yet to go. Ask again after
 * DYING_STEP until it is false. That takes a few seconds at most, and much less if a file holds the process.
 */
bool orphans_still_dying(void);

#endif
