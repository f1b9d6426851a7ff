/*
 * What the front does when the head's agent has died: it waits for the keeper and the remote shells, and
 * removes what is left.
 */
#ifndef FRONT_AGENT_LOST_H
#define FRONT_AGENT_LOST_H

#include <sys/types.h>

#include "base/stream.h"
#include "mpilite.h"

/* `link` ends when the keeper has finished. The remote shells are in the dead agent's session. */
void agent_lost_start(const struct job *job, pid_t agent, const struct stream *link, void (*done)(void));

#endif
