/* What the agent tells the keeper about one rank, and how both find a program. */
#ifndef COMMON_LAUNCH_H
#define COMMON_LAUNCH_H

#include "common/environ.h"
#include "mpilite.h"

enum { FD_PMI, FD_STDOUT, FD_STDERR, FD_STDIN, FD_COUNT };

/* What is particular to one rank. */
struct launch {
    struct environment env;
    int fds[FD_COUNT]; /* no stdin is -1 */
    size_t fd_count;
    bool terminal; /* its stdin becomes its controlling terminal */
    bool bound;
    struct cpuset cpus;
};

/* The descriptors travel apart; only their count goes along. */
void put_launch(struct buffer *buffer, const struct launch *launch);
struct launch get_launch(struct reader *reader);

/* Puts this node's home in the place of a first ~. Without a home, it stays. */
void launch_expand_home(char **directory);
/* Seeks an app's program in its -path, the PATH of `env`, then the current directory. NULL with errno. */
char *launch_find_program(const struct app *app, const struct strings *env);

#endif
