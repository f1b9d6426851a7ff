/*
 * A plan in the making: what the options have said so far, and the steps that complete it. It is private to
 * cli/. A step returns NULL, or a message to free.
 */
#ifndef CLI_REQUEST_H
#define CLI_REQUEST_H

#include "plan/hostset.h"

#define TAG_LABEL "[1,%r]<%s>:"

enum forward { FORWARD_UNSAID, FORWARD_ALL, FORWARD_NONE, FORWARD_ONLY, FORWARD_EXCEPT };

/*
 * A segment is one program of the command line, between colons, with the options that stand before it. The
 * job-wide forms of these options fill one more such record.
 */
struct segment {
    uint32_t count; /* 0 if not given */
    struct strings argv, env;
    struct hostset hosts;
    const char *hostfile, *directory, *path, *soft;
    enum forward forward;
    struct strings names; /* of FORWARD_ONLY and FORWARD_EXCEPT */
};

/* Choices whose default depends on whether anything has made them. */
enum choice {
    CHOSE_SHELL_KIND = 1 << 0,
    CHOSE_SHELL = 1 << 1,
    CHOSE_SHELL_FLAGS = 1 << 2,
    CHOSE_INTERFACE = 1 << 3,
    CHOSE_PER_NODE = 1 << 4,
    CHOSE_TIMEOUT = 1 << 5,
    CHOSE_BINDING = 1 << 6,
    CHOSE_RESTARTS = 1 << 7,
    CHOSE_READERS = 1 << 8,
    CHOSE_RSH_STYLE = 1 << 9, /* -ssh or -rsh: hosts may stand before the program */
    CHOSE_CACHE_SIZE = 1 << 10,
    CHOSE_MAPPING = 1 << 11,
    CHOSE_WIDTH = 1 << 12,
    CHOSE_HOST_WAIT = 1 << 13,
    CHOSE_FETCH_INTERVAL = 1 << 14,
};

/* What --map-by has said. */
struct mapping {
    enum map_policy { MAP_UNSAID, MAP_SLOT, MAP_NODE, MAP_SEQUENCE, MAP_RANK_FILE } policy;
    enum level level;    /* of the objects that ranks go to in turn, on each host that MAP_SLOT gives them */
    uint32_t per_object; /* ppr:N */
    uint32_t width;      /* PE=N */
    bool span, threads, ordered;
    const char *cpu_set, *file;
};

/* What --bind-to has said. */
struct bind_wish {
    enum { BIND_UNSAID, BIND_NONE, BIND_UNIT } kind;
    enum level unit;
    uint32_t width; /* in units, as in core:2 */
    bool even;      /* each rank gets an even share of its host */
    bool overload, ordered;
    struct strings pins; /* the kernel's numbers, for each rank of a host */
};

enum ranking { RANKING_UNSAID, RANKING_SLOT, RANKING_NODE, RANKING_FILL, RANKING_SPAN };
enum launcher { LAUNCHER_SSH, LAUNCHER_RSH, LAUNCHER_FORK, LAUNCHER_SLURM };
enum stamp { STAMP_NONE, STAMP_PLAIN, STAMP_TAGGED };

struct request {
    struct plan plan;
    void (*options_known)(const struct plan *plan);
    struct segment job, segment; /* the second is the one being read */
    struct segment *segments;
    uint32_t segment_count;
    uint32_t chosen; /* enum choice */
    bool *used;      /* for each row of the options */

    const char *hostfile, *default_hostfile, *default_hosts, *config_file;
    bool config_file_has_colons, reading_config_file;
    uint32_t per_node, cpus_per_rank;
    struct mapping mapping;
    struct bind_wish bind;
    enum ranking ranking;
    const char *cpu_set;
    bool rank_file_replaced; /* by a later --map-by */
    bool no_oversubscribe, no_local, hardware_threads;
    bool no_hosts; /* nothing names any, so the job runs here */
    bool endless_universe;
    bool alias;     /* it was called as mpirun or mpiexec */
    bool singleton; /* its one rank stands for a program that was started alone */

    enum launcher launcher;
    const char *shell, *shell_flags;
    bool hide_host_names;

    const char *label;
    enum stamp stamp;
    bool all_read, errors_to_file;

    const char *command_option; /* as the user spelt the one that set `plan.command` */
    const char *recover_to;
    bool no_fetch;
    const char *launch_option;      /* the first that means nothing to a control command */
    struct strings warnings, notes; /* shown only if all goes well; notes only under -v */
};

void segment_free(struct segment *segment);
/* Formats a string that lasts as long as the plan. */
char *request_keep(struct request *request, const char *format, ...) PRINTF(2, 3);

/* words.c: reads a line of words. Options with no program after them stay in `request->segment`. */
char *words_read(struct request *request, char **first_word, size_t count);
/* words.c: makes those options hold for every program. The last wins, but lists add up. */
char *words_make_job_wide(struct request *request);
/* singleton.c: the command line with which MPICH starts mpiexec for a program that runs alone. */
char *singleton_read(struct request *request, const char *port);
/* config_file.c: the lines of `request->config_file`. */
char *config_file_read(struct request *request);
/* variables.c: fills in from the environment what no option chose. */
void variables_take(struct request *request);
/* environment.c: the value that the first program will have, or NULL. */
const char *environment_value(const struct request *request, const char *name);
/* environment.c: a program's `env` and `bare`. */
void environment_forward(const struct request *request, const struct segment *segment, struct app *app);
/* placement.c: the plan's binding, and the rules of its layout. */
char *placement_settle(struct request *request);
/* choose_hosts.c: the plan's hosts and their lines, and the count of each segment that gave none. */
char *choose_hosts(struct request *request);

#endif
