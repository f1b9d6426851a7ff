/* The remote shell's command line. It runs a /bin/sh, which reads the script of agent/tree/bootstrap.h. */
#ifndef AGENT_TREE_SHELL_COMMAND_H
#define AGENT_TREE_SHELL_COMMAND_H

#include "mpilite.h"

struct shell_command {
    char *path; /* NULL, with errno, if the program is not found */
    struct strings argv;
    char *shared; /* the socket of a connection that is kept warm, or NULL */
};

/*
 * --keep-warm: from now on OpenSSH keeps connections open for so many seconds, with their sockets in this
 * private directory. With NULL it keeps none.
 */
void shell_command_keep_warm(const char *directory, uint32_t seconds);
struct shell_command shell_command_for(const struct job *job, const struct host *host);
void shell_command_free(struct shell_command *shell);

#endif
