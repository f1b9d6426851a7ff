/*
 * One remote shell, from its start to its exit: the login, the sending of mpilite where it is missing, the
 * agent's greeting, and what the shell says meanwhile.
 */
#ifndef AGENT_TREE_LOGIN_H
#define AGENT_TREE_LOGIN_H

#include <sys/types.h>

#include "agent/tree/login_state.h"
#include "agent/tree/shell_start.h"
#include "base/stream.h"
#include "common/task.h"

struct login {
    /*
     * The owner sets the first five members. Exactly one of on_greeted and on_failed is called, unless the
     * login is dismissed first.
     */
    void (*on_greeted)(struct login *login, int fd);
    void (*on_failed)(struct login *login, struct loss loss);
    void (*on_exit)(struct login *login); /* of a shell that has greeted, failed or been dismissed */
    const struct host *host;
    uint32_t node;

    enum login_state state;
    enum loss_detail detail;
    pid_t pid; /* 0 when there is no shell */
    int drops; /* how often a busy server has dropped this login */
    struct shell_start start;
    struct shell_command shell;
    struct stream stdio, errors;
    struct task *retiring; /* for the master of --keep-warm */
    char *machine;         /* the CPU type for which the script wants a binary */
    struct reader unsent;  /* of the binary */
    uint64_t started_at;   /* of the shell */
    bool killed;           /* it died by a signal, so its far end may not yet know */
    bool swept;            /* the keeper has said KEEPER_LAST_WORD */
    struct buffer words;
    size_t skipped;
    struct timer deadline, next;
};

void login_start(struct login *login, uint32_t milliseconds);
/*
 * Gives the remote shell so many milliseconds to exit, and then kills it. A script that has not yet started
 * the agent sees end of file.
 */
void login_dismiss(struct login *login, uint64_t milliseconds);
/* Takes the wait status of a remote shell. Other pids are ignored. */
void login_reaped(pid_t pid, int status);
/* Whether the shell of a dismissed login is gone, and on_exit has been called. */
bool login_over(const struct login *login);
/* The last lines that the remote shell printed, joined into one; handed over. */
char *login_words(struct login *login);

#endif
