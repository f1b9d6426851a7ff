/* What the user asked for: the command line, the hosts and the environment, read and checked. */
#ifndef PLAN_PLAN_H
#define PLAN_PLAN_H

#include "base/cpu_type.h"
#include "common/binding.h"

enum command {
    COMMAND_RUN,
    COMMAND_NONE, /* --help, --version and the like: already printed */
    COMMAND_JOBS,
    COMMAND_PS,
    COMMAND_STACKS,
    COMMAND_SIGNAL,
    COMMAND_SUSPEND,
    COMMAND_RESUME,
    COMMAND_KILL,
    COMMAND_FETCH_NOW,
    COMMAND_RECOVER,
    COMMAND_CLEAN,
    COMMAND_CHECK,
};

/*
 * One host for each name, user and port. All the names of this machine make one host, under the first
 * spelling.
 */
struct plan_host {
    struct host host;
    bool local;      /* runs without a remote shell */
    bool lost;       /* set by the coordinator: placement passes over it */
    uint32_t slots;  /* how many ranks this job has room for */
    uint32_t listed; /* its slots over all its lines, before -ppn, the hardware or --queue have a say */
    struct hardware hardware;
    uint32_t max_slots; /* 0 for no limit */
};

/* The labels of the ranks' output, and where it goes. Index 0 is stdout, 1 is stderr. */
struct output_plan {
    char *label[2]; /* a pattern before each line, or NULL */
    char *file[2];  /* a pattern for the file that takes the stream, or NULL */
    bool also_show; /* with `file`: keep the terminal's copy */
    bool merge;     /* stderr goes where stdout does */
};

struct plan {
    enum command command;
    const char *job; /* the JOB of a control command; NULL for --jobs, and for the only one */
    int signal;      /* of --signal */
    bool json, dry_run, show_map, show_exit_codes, queue;

    struct settings settings;
    struct output_plan output;
    struct app
        *apps; /* see place_fit for their counts; none for a control command, perhaps none for --check */
    uint32_t app_count;
    struct plan_host *hosts;
    uint32_t host_count;
    struct layout *layout; /* the lines and rules that placement walks */

    uint64_t timeout;       /* milliseconds; 0 for none */
    uint32_t stall_timeout; /* the same */
    bool timeout_stacks, summary;
    uint32_t restarts;
    uint32_t host_wait; /* milliseconds, of --wait-for-hosts */
    bool host_wait_given;
    uint32_t keep_warm; /* seconds; 0 for off */
    struct strings stage, ship_also, share_dirs;
    bool share;
    struct cpu_type *cpus;          /* with --ship, of each app's program; zeroed for a script */
    const char *sysroot, *topology; /* NULL when not given */
    const char *fetch;              /* the pattern of the folder for results; NULL if none come back */
    uint32_t fetch_interval;        /* milliseconds; 0 for no sets while the job runs */
    bool fetch_given, fetch_interval_given;
    bool clean_cache;                                   /* --cache */
    const char *name, *events, *report_pid, *head_name; /* NULL when not given; the last is -localhost */
    char *not_found_hint; /* NULL, or advice to append if the program is not found */
    struct strings kept;  /* owns the single strings here and in the request */
};

/* Whether the command starts agents on the hosts, unlike those that control a job. */
bool command_launches(enum command command);

void plan_free(struct plan *plan);
/* How many ranks the command line has. */
uint32_t plan_size(const struct plan *plan);
/* The command line's programs, as the user would type them; handed over. */
char *plan_command(const struct plan *plan);
/* NULL if the ranks that --stdin names exist. Otherwise a message to free. */
char *plan_check_readers(const struct plan *plan);
/* With --ship: NULL if an app can run on the CPU that uname -m names so. Otherwise why not, to free. */
char *plan_misfit(const struct plan *plan, uint32_t app, const char *cpu);
/* Whether output gets labels or goes to files, so that the front must be told who each proc is. */
bool output_needs_ranks(const struct output_plan *output);

#endif
