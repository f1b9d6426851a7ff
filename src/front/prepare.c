#include "front/prepare.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "base/proc.h"
#include "base/spawn.h"
#include "files/head.h"
#include "front/output_queue.h"
#include "front/startup.h"
#include "plan/place.h"
#include "plan/queue_fit.h"

enum { ALL_WINDOWS = 4 << 20, LEAST_WINDOW = 16 << 10, MOST_WINDOW = 1 << 20 };

static void inherit(struct job *job)
{
    job->binary = proc_own_path();
    job->umask = umask(0);
    umask(job->umask);
    for (int i = 0; i < LIMIT_COUNT; i++) {
        struct rlimit limit;
        getrlimit(job_limits[i], &limit);
        job->limits[i] = limit.rlim_cur == RLIM_INFINITY ? UINT64_MAX : limit.rlim_cur;
    }
}

/*
 * Streams that end in one place keep their order if they start as one. But among several ranks, that is safe
 * only on a terminal: elsewhere stdio writes stdout in blocks, and stderr would land in the middle of a line.
 */
static bool wants_one_stream(const struct output_plan *output, bool single)
{
    struct stat out, errors;
    bool alike = !output->label[0] || !strstr(output->label[0], "%s");
    bool joined = output->merge ||
                  (alike && !output->file[0] && !output->file[1] && fstat(1, &out) == 0 &&
                   fstat(2, &errors) == 0 && out.st_dev == errors.st_dev && out.st_ino == errors.st_ino);
    return joined && (single || (!output->file[0] && isatty(1)));
}

/* Whether the count waits for a host's hardware. */
static bool lacks_hardware(const struct plan *plan)
{
    return plan->layout->open_count && place_lacks_any_hardware(plan);
}

static void choose_output_mode(struct job *job, const struct plan *plan)
{
    WAITING_FOR(STANDARD_FILES);
    const struct output_plan *output = &plan->output;
    bool single = plan->app_count == 1 && plan->apps[0].count == 1 && !lacks_hardware(plan);
    job->one_stream = wants_one_stream(output, single);
    /* The front must be able to hold all that is under way, and labels multiply the size of short lines. */
    size_t growth = 1 + (output->label[0] ? strlen(output->label[0]) / 2 : 0);
    size_t window = LESSER(ALL_WINDOWS / (plan->host_count + 1), MOST_WINDOW) / growth;
    job->window = (uint32_t)GREATER(window, LEAST_WINDOW);
    for (int stream = 0; stream < 2; stream++) {
        int fd = output->merge ? 1 : stream + 1;
        bool shown = !output->file[fd - 1] || output->also_show, terminal = shown && isatty(fd);
        struct stat status;
        /* In a file or a pipe whole lines matter most, but someone who types at `| tee` needs the prompts. */
        job->flush_policy[stream] =
            single && !output->label[stream]                                            ? FLUSH_AT_ONCE
            : single || terminal                                                        ? FLUSH_AFTER_PAUSE
            : shown && isatty(0) && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode) ? FLUSH_PROMPTS
                                                                                        : FLUSH_LINES;
        struct winsize size = {0};
        if (stream == 0 && terminal) {
            ioctl(1, TIOCGWINSZ, &size);
            job->rows = size.ws_row ? size.ws_row : 24;
            job->columns = size.ws_col ? size.ws_col : 80;
        }
    }
}

/*
 * The other hosts are asked once they have joined. A dry run takes them all for this one, or for
 * --topology.
 */
static bool measure_hosts(struct plan *plan)
{
    if (!plan->topology && !place_lacks_any_hardware(plan))
        return true;
    struct topology topology = topology_read(plan->topology ? plan->topology : "");
    struct hardware hardware = binding_measure(&plan->settings.binding, &topology);
    free(topology.cpus);
    if (plan->topology && !topology.count) {
        complain("--topology: there are no CPUs in %s/sys/devices/system/cpu", plan->topology);
        return false;
    }
    bool guessed = false;
    for (struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        guessed |= plan->dry_run && !plan->topology && !host->local && place_lacks_hardware(plan, host);
        if (host->local || plan->dry_run)
            host->hardware = hardware;
    }
    if (guessed && !plan->settings.quiet)
        complain("warning: this placement depends on the hosts' hardware, and takes each for this host; "
                 "--topology DIR names another");
    place_fit(plan);
    return true;
}

/* Frees the message, and returns whether there was none. */
static bool is_good(char *error)
{
    bool good = !error;
    if (error)
        complain("%s", error);
    free(error);
    return good;
}

bool prepare_job(struct attempt *attempt, struct plan *plan)
{
    *attempt = (struct attempt){.plan = plan, .front = getpid(), .control = -1, .events = -1};
    attempt->began = wall_clock();
    attempt->directory = getcwd(NULL, 0);
    struct job *job = &attempt->job;
    job->settings = plan->settings;
    memcpy(job->id, startup_job_id(), sizeof job->id);
    job->staged = plan->command == COMMAND_RUN && (plan->stage.count || plan->settings.ship);
    inherit(job);
    if (plan->command == COMMAND_RUN &&
        (!measure_hosts(plan) || (plan->queue && !is_good(queue_fit_idle(plan)))))
        return false;
    choose_output_mode(job, plan);
    attempt->status = job->staged || plan->settings.ship ? files_list(plan) : 0;
    if (!attempt->status && (plan->share || plan->share_dirs.count) &&
        !files_list_exports(plan, &job->exports))
        attempt->status = STATUS_USAGE;
    return !attempt->status;
}

bool prepare_attempt(struct attempt *attempt)
{
    struct plan *plan = attempt->plan;
    random_hex(attempt->job.secret, SECRET_SIZE);
    random_hex(attempt->job.fabric_key, SECRET_SIZE);
    if (plan->command != COMMAND_RUN)
        return true;
    char *error = NULL;
    free(attempt->hosts);
    place_fit(plan);
    attempt->hosts = place_job(plan, &error);
    return is_good(error || !place_is_final(plan, attempt->hosts) ? error : plan_check_readers(plan));
}
