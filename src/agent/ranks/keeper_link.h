/* The agent's side of the keeper: passing orders to it, hearing it, and finishing its work if it dies. */
#ifndef AGENT_RANKS_KEEPER_LINK_H
#define AGENT_RANKS_KEEPER_LINK_H

#include "common/launch.h"
#include "transport.h"

void custody_start(void);
pid_t custody_keeper(void);
/* Passes an order on, and sees to its acknowledgement. */
void custody_order(struct frame *frame);
void custody_choose(const struct app *app);
/* False with errno if the descriptors cannot be passed. The caller still closes its own. */
bool custody_launch(uint32_t proc, const struct launch *launch);
/* Shows the keeper that this agent runs. After the first, it expects one at every heartbeat. */
void custody_beat(void);
bool custody_reaped(pid_t pid, int status);
/* Whether the job's processes and files on this node are gone. */
bool custody_over(void);

#endif
