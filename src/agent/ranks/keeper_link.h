/* The agent's side of the keeper: passing orders to it, hearing it, and finishing its work if it dies. */
#ifndef AGENT_RANKS_KEEPER_LINK_H
#define AGENT_RANKS_KEEPER_LINK_H

#include "common/launch.h"
#include "files/wire/ship.h"
#include "transport.h"

struct keeper_hooks {
    void (*rank_started)(uint32_t proc, pid_t pid);
    void (*rank_ended)(uint32_t proc, struct rank_exit exit);
    void (*gone)(void); /* no more ranks can be started */
};

/* Forks the keeper. */
void keeper_link_start(const struct keeper_hooks *hooks);
/* -1 once it is dead. */
pid_t keeper_link_pid(void);
/* Passes an order to the keeper, and calls ack_done once that has obeyed or is gone. */
void keeper_link_order(struct frame *frame);
/* Passes MSG_FETCH_REPLY on. */
void keeper_link_fetch_reply(struct frame *frame);
/*
 * Sets the program of the ranks that are launched next. `ready` is called once the keeper has found it.
 */
void keeper_link_choose(const struct app *app, const struct environment *env, const struct cpu_claim *claim,
                        void (*ready)(struct app_facts facts));
/* Where this node's files of --stage and --ship lie, once a program has been chosen. */
const struct node_paths *keeper_link_paths(void);
/* Has the keeper make a directory for a rank. The calls of `made` come in the same order. */
void keeper_link_make_directory(const char *path, uint32_t proc, void (*made)(uint32_t proc));
/* The path on which the keeper has been waiting for a while, or NULL. Borrowed until the next call. */
const char *keeper_link_stuck_on(void);
/* False with errno if the descriptors cannot be passed. The caller still closes its own. */
bool keeper_link_launch(uint32_t proc, const struct launch *launch);
/* Sends the keeper a heartbeat, which it answers. After the first, it ends the ranks if they stop coming. */
void keeper_link_beat(void);
/* Takes a child's wait status, and returns whether that child was the keeper. */
bool keeper_link_reaped(pid_t pid, int status);
/* Whether the job's processes and files on this node are gone. */
bool keeper_link_over(void);

#endif
