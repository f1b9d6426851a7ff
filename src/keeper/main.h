/*
 * The keeper: the parent of one node's ranks, and the subreaper of all that they start. It has no other
 * children, so its descendants are exactly the job. It ends them when told to, or when the agent is gone.
 *
 * It obeys MSG_SIGNAL, MSG_SUSPEND, MSG_CANCEL and MSG_END, and:
 *   MSG_KEEPER_PROGRAM  an app whose `env` is complete, for the ranks that follow
 *   MSG_KEEPER_RANK     tag: a proc; a struct launch, whose descriptors were sent ahead on `fd_socket`
 * It reports MSG_STARTED, MSG_EXIT, MSG_ACK, MSG_NOTE and, once no process is left, MSG_KEEPER_SWEPT.
 */
#ifndef KEEPER_MAIN_H
#define KEEPER_MAIN_H

#include <sys/types.h>

#include "mpilite.h"

struct keeper {
    pid_t pid;
    int link, fd_socket;
};

/*
 * Forks the keeper; false with errno. It keeps `parent_fd`, the agent's link to its parent, open until it has
 * finished. So that parent sees end of file only when the node is clean, even if the agent is killed.
 */
bool keeper_start(struct keeper *keeper, const struct job *job, uint32_t node, int parent_fd);

#endif
