/* The remote shell's command line, and the script that finds or receives mpilite on the other side. */
#ifndef AGENT_SHELL_H
#define AGENT_SHELL_H

#include "mpilite.h"

/* Lines that the script and the agent print. A login may print anything before them. */
#define MARK "\1mpilite:"
#define MARK_SHELL "shell"
#define MARK_NEED "need "   /* and the CPU type; the answer is a size on a line */
#define MARK_READY "ready"  /* for the binary */
#define MARK_AGENT "agent " /* and its identity */

#define WARM_PREFIX "ssh-"

struct shell {
    char *path; /* NULL, with errno, if the program is not found */
    struct strings argv;
    char *shared; /* the socket of a connection that is kept warm, or NULL */
};

/* From now on OpenSSH keeps connections open for so long, with their sockets in this private directory. */
void shell_keep_warm(const char *directory, uint32_t seconds);
struct shell shell_for(const struct job *job, const struct host *host);
void shell_free(struct shell *shell);
void shell_script(const struct job *job, uint32_t node, struct buffer *script);

/* For an agent that was sent: opens its own binary and removes that, with its directory. */
void shell_adopt_binary(const char *path);
/* The binary for a CPU type as `uname -m` names it, kept for the process's life. Else `bad`, and `*error`. */
struct reader shell_binary(const struct job *job, const char *machine, char **error);

#endif
