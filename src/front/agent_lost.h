/*
 * What the front does when the head's agent has died: it waits until the keeper and the nodes have ended the
 * job by themselves, and removes what is left.
 */
#ifndef FRONT_AGENT_LOST_H
#define FRONT_AGENT_LOST_H

#include <sys/types.h>

#include "base/stream.h"
#include "mpilite.h"

/*
 * For each attempt. The agent's remote shells are in its session, and become the front's children if it
 * dies.
 */
void agent_lost_prepare(const struct job *job, pid_t agent);
/* Takes the tag of the agent's heartbeat: so many remote shells must yet say that their subtree is clean. */
void agent_lost_expect(uint32_t subtrees);
/* Reaps one child as waitpid does, without blocking, and counts it if it is such a shell. */
pid_t agent_lost_reap(int *status);
/* `link` ends when the keeper has finished. */
void agent_lost_start(const struct stream *link, void (*done)(void));

#endif
