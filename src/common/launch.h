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

/* What the job is about to ask of this node's CPUs, as an app is chosen. */
struct cpu_claim {
    uint32_t ranks;                   /* of all its worlds here */
    struct cpuset pool;               /* the CPUs on which they may run */
    uint32_t share_cpus, share_cores; /* of the smallest even share; 0 if the ranks get none */
};

/* The keeper's answer. */
struct app_facts {
    bool terminal;     /* its stdout should be one */
    bool takes_shares; /* its threads fit an even share, and it chooses no CPUs of its own */
};

void put_cpu_claim(struct buffer *buffer, const struct cpu_claim *claim);
struct cpu_claim get_cpu_claim(struct reader *reader);

/* The descriptors travel apart; only their count goes along. */
void put_launch(struct buffer *buffer, const struct launch *launch);
struct launch get_launch(struct reader *reader);

/* Puts this node's home in the place of a first ~. Without a home, it stays. */
void launch_expand_home(char **directory);
/* Seeks an app's program in its -path, the PATH of `env`, then the current directory. NULL with errno. */
char *launch_find_program(const struct app *app, const struct strings *env);

#endif
