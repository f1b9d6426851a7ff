/* In the keeper: finding a program and its directory, and starting one rank of it. */
#ifndef AGENT_PROGRAM_H
#define AGENT_PROGRAM_H

#include <sched.h>
#include <sys/types.h>

#include "mpilite.h"

enum { FD_PMI, FD_STDOUT, FD_STDERR, FD_STDIN, FD_COUNT };

/* What is particular to one rank. */
struct launch {
    struct strings env;
    int fds[FD_COUNT]; /* no stdin is -1 */
    size_t fd_count;
    bool terminal; /* its stdin becomes its controlling terminal */
    bool bound;
    cpu_set_t cpus;
};

/* The descriptors travel apart; only their count goes along. */
void put_launch(struct buffer *buffer, const struct launch *launch);
struct launch get_launch(struct reader *reader);

/* Seeks an app's program in its -path, the PATH of `env`, then the current directory. NULL with errno. */
char *program_find(const struct app *app, const struct strings *env);

void program_prepare(const struct job *job);
/* Takes the app, and moves to its directory. Returns a warning to free, or NULL. */
char *program_choose(struct app app);
/*
 * Returns the pid, with `lifeline` armed to kill the rank's process group when this process dies.
 * Or -1 with `failure`, whose text is borrowed until the next call.
 */
pid_t program_start(const struct launch *launch, int lifeline[2], struct fate *failure);
/* Closes a lifeline without its firing. */
void lifeline_release(int lifeline[2]);

#endif
