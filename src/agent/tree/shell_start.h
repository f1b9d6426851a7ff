/*
 * Starting remote shells in turn, without waiting for a file system. The first is a helper, which seeks the
 * program and then becomes it. For a second after that has worked, the others are spawned directly, because
 * a fork takes longer the more hosts there are.
 */
#ifndef AGENT_TREE_SHELL_START_H
#define AGENT_TREE_SHELL_START_H

#include <sys/types.h>

#include "agent/tree/shell_command.h"

struct shell_start {
    /* The owner sets the first four members. This call, made if there is a process, hands over its stdio. */
    void (*on_process)(void *context, pid_t pid, int stdio, int errors);
    /* This call comes last, and hands over the command. `error` is an errno if that could not be run. */
    void (*on_command)(void *context, struct shell_command command, int error);
    void *context;
    const struct host *host;

    bool wanted; /* it waits for its turn; the owner may clear this, for good */
    struct shell_start *next;
};

void shell_start_queue(struct shell_start *start);
/* For when a process has ended: makes a call of on_command that is due. */
void shell_start_settle(void);
/* The path that holds up the shells, or NULL. */
const char *shell_start_stuck_on(const struct shell_start *start);

#endif
