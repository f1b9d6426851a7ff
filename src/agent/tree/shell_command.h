/* The remote shell's command line. It runs a /bin/sh, which reads the script of agent/tree/bootstrap.h. */
#ifndef AGENT_TREE_SHELL_COMMAND_H
#define AGENT_TREE_SHELL_COMMAND_H

#include "mpilite.h"

struct shell_program {
    char *name, *path;
    uint8_t kind;   /* it decides the flags */
    bool is_script; /* a wrapper, which may do more than the program that it is named after */
    int error;      /* an errno if it cannot be run */
};

/* The first word of the command; handed over. */
char *shell_program_name(const struct job *job, const struct host *host);
/* For a helper: finds the path and the kind by the name. The path is NULL, with errno, if there is none. */
void shell_program_seek(struct shell_program *program);

struct shell_command {
    struct strings argv;
    char *shared; /* the socket of a connection that is kept warm, or NULL */
};

/*
 * --keep-warm: from now on OpenSSH keeps connections open for so many seconds, with their sockets in this
 * private directory. With NULL it keeps none.
 */
void shell_command_keep_warm(const char *directory, uint32_t seconds);
struct shell_command shell_command_for(const struct job *job, const struct host *host,
                                       const struct shell_program *program);
/* The variables for that program. Borrowed. */
char **shell_command_environment(const struct shell_program *program);
/* From now on ssh is told to ignore the RemoteCommand of ssh_config. Versions that lack it would refuse the
 * flag. */
void shell_command_cancel_remote_command(void);
void shell_command_free(struct shell_command *shell);

#endif
