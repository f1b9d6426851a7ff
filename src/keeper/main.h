/*
 * The keeper: the parent of one node's ranks, and the subreaper of all that they start. It has no other
 * children, so its descendants are exactly the job. It ends them when told to, or when the agent is gone.
 *
 * It also makes the node's calls on files, which may never return. To the agent it is a helper that can be
 * killed for that.
 *
 * It obeys MSG_SIGNAL, MSG_SUSPEND, MSG_CANCEL, MSG_STAGE, MSG_MOUNT, MSG_FETCH_REPLY and MSG_END, and:
 *   MSG_KEEPER_PROGRAM    an app, its struct environment and a struct cpu_claim, for the ranks that follow
 *   MSG_KEEPER_RANK       tag: a proc; a struct launch, whose descriptors were sent ahead on `fd_socket`
 *   MSG_KEEPER_DIRECTORY  a string: a directory to make; the frame is then sent back
 *   MSG_KEEPER_LEFTOVER   a string: a file to remove at the end
 *   MSG_KEEPER_FINISH     no more such files will come: send the results, remove the files, and exit
 *   MSG_BEAT              u64: when it was sent, by boot_clock
 * It reports MSG_STARTED, MSG_EXIT, MSG_ROW, MSG_ACK, MSG_FETCH and MSG_NOTE, and:
 *   MSG_KEEPER_READY      for MSG_KEEPER_PROGRAM, with a struct app_facts: `terminal` is the tag, and a
 *                         struct node_paths comes before `takes_shares`
 *   MSG_KEEPER_SCRATCH    tag: enum scratch_use; a string: where that directory is, as scratch_make tells it
 *   MSG_KEEPER_FAULT      a string: why the files cannot be staged or shared
 *   MSG_KEEPER_FUSE       tag: enum share_mount; its descriptor was sent ahead on `fd_socket`, for a server
 *   MSG_KEEPER_SETTLING   the ranks have ended normally, and what they have left is not yet told to end
 *   MSG_KEEPER_SWEPT      no process is left
 *   MSG_KEEPER_FETCHED    after FETCH_HELD: the results are stored or stay, and the removal begins
 */
#ifndef KEEPER_MAIN_H
#define KEEPER_MAIN_H

#include "base/helper.h"
#include "mpilite.h"

struct keeper {
    struct helper helper; /* its `fd` is the link */
    int fd_socket;
};

/*
 * Forks the keeper; false with errno. It keeps `parent_fd`, the agent's link to its parent, open until it has
 * finished. So that parent sees end of file only when the node is clean, even if the agent is killed.
 * An `idle` node will have no ranks, and gets no scratch directory.
 */
bool keeper_start(struct keeper *keeper, const struct job *job, uint32_t node, int parent_fd, bool idle);

#endif
