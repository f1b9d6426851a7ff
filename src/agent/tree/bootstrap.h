/* The script that finds or receives mpilite on another host, and the binaries that may be sent to it. */
#ifndef AGENT_TREE_BOOTSTRAP_H
#define AGENT_TREE_BOOTSTRAP_H

#include "mpilite.h"

/* Lines that the script and the agent print. A login may print anything before them. */
#define MARK "\1mpilite:"
#define MARK_SHELL "shell"
#define MARK_NEED "need "      /* and the CPU type; the answer is a size on a line */
#define MARK_READY "ready"     /* for the binary */
#define MARK_NO_ROOM "no room" /* these two: the script fails, and says why on stderr */
#define MARK_BAD_COPY "bad copy"
#define MARK_AGENT "agent " /* and its identity */

void bootstrap_script(const struct job *job, uint32_t node, struct buffer *script);

/* For an agent that was sent: opens its own binary and removes that, with its directory. */
void bootstrap_adopt(const char *path);
/*
 * The binary for a CPU type as `uname -m` names it, kept for the process's life. If there is none, the reader
 * is `bad` and `*error` is a message to free. It is empty while a helper is still reading the file.
 */
struct reader bootstrap_binary(const struct job *job, const char *machine, char **error);
/* The path that holds that helper up, or NULL. */
const char *bootstrap_stuck_on(const char *machine);
/* No login is left: stops the helpers that are still reading. Their deadline was their logins'. */
void bootstrap_cancel(void);

#endif
