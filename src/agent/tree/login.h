/*
 * One remote shell, from its start to its exit: the login, the sending of mpilite where it is missing, the
 * agent's greeting, and what the shell says meanwhile.
 */
#ifndef AGENT_TREE_LOGIN_H
#define AGENT_TREE_LOGIN_H

#include <sys/types.h>

#include "agent/tree/shell_command.h"
#include "base/stream.h"

struct login {
    /* The owner sets these. Of the first two, one is called, unless the login is dismissed before. */
    void (*on_greeted)(struct login *login, int fd);
    void (*on_failed)(struct login *login, struct loss loss);
    void (*on_exit)(struct login *login); /* of a shell that has greeted, failed or been dismissed */
    const struct host *host;
    uint32_t node;

    enum { LOGIN_TRYING, LOGIN_GREETED, LOGIN_OVER } state;
    enum phase phase;
    enum loss_detail detail;
    pid_t pid; /* 0 when there is no shell */
    int drops; /* by a server with too many logins in progress */
    struct shell_command shell;
    struct stream talk, errors;
    struct reader unsent; /* of the binary */
    bool warm, awaits_room, late;
    struct buffer words;
    size_t skipped;
    struct timer deadline, next;
};

void login_start(struct login *login, uint32_t milliseconds);
/* Gives the shell so long to exit, and then kills it. One that has not greeted sees end of file. */
void login_dismiss(struct login *login, uint32_t milliseconds);
void login_reaped(struct login *login, int status);
/* The shell's last words on one line, handed over. */
char *login_words(struct login *login);

#endif
