#include "agent/queries/clean.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/file_query.h"
#include "agent/tree/ssh_master.h"
#include "base/file.h"
#include "base/proc.h"
#include "common/job_sockets.h"
#include "common/scratch.h"
#include "files/cache.h"

/* A directory without its list of leftover files may be one that an agent is just making. */
enum { UNFINISHED_SECONDS = 120, STEP = 10 };

static struct {
    uint32_t tag;
    bool only_tell, cache;
    struct strings jobs, paths;
    struct processes told;
} clean;

static char *job_of(const char *path)
{
    return mem_copy(text_base_name(path) + strlen(SCRATCH_PREFIX), JOB_ID_SIZE);
}

static void find_dead_jobs(void)
{
    struct strings all = scratch_list(), live = {0};
    enum scratch_state *states = mem_new(all.count, sizeof *states);
    for (uint32_t i = 0; i < all.count; i++)
        if ((states[i] = scratch_examine(all.items[i])) == SCRATCH_LIVE)
            strings_take(&live, job_of(all.items[i]));
    for (uint32_t i = 0; i < all.count; i++) {
        struct stat status;
        char *job = job_of(all.items[i]);
        bool dead = states[i] == SCRATCH_DEAD && !strings_have(&live, job);
        if (dead)
            strings_add(&clean.jobs, job);
        if (dead || (states[i] == SCRATCH_UNFINISHED && file_lstat(all.items[i], &status) == 0 &&
                     time(NULL) - status.st_mtime > UNFINISHED_SECONDS))
            strings_add(&clean.paths, all.items[i]);
        free(job);
    }
    free(states);
    strings_free(&live);
    strings_free(&all);
}

static void tell(const char *job, const char *kind, pid_t pid, const char *what, const char *action)
{
    struct strings cells = {0};
    strings_add(&cells, job);
    strings_add(&cells, kind);
    strings_add_format(&cells, "%.0d", pid);
    strings_add(&cells, action);
    strings_add(&cells, what);
    agent_row(clean.tag, NO_PROC, &cells);
}

static bool was_told(const struct process *process)
{
    for (size_t i = 0; i < clean.told.count; i++)
        if (clean.told.items[i].pid == process->pid && clean.told.items[i].started == process->started)
            return true;
    return false;
}

static void kill_marked(void)
{
    struct processes all = clean.jobs.count ? proc_all() : (struct processes){0};
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        char *job = proc_is_mine(process->pid) ? proc_variable(process->pid, "MPILITE_JOB") : NULL;
        if (job && strings_have(&clean.jobs, job) && !was_told(process)) {
            char *command = proc_command(process);
            if (!clean.only_tell)
                proc_signal(process, SIGKILL);
            tell(job, "process", process->pid, command, clean.only_tell ? "found" : "killed");
            *APPEND(clean.told.items, clean.told.count) = *process;
            free(command);
        }
        free(job);
    }
    free(all.items);
}

static void remove_files(void)
{
    for (uint32_t i = 0; i < clean.paths.count; i++) {
        char *job = job_of(clean.paths.items[i]);
        struct strings files = scratch_leftover_files(clean.paths.items[i]);
        char *results = scratch_results_in(clean.paths.items[i]);
        if (results)
            tell(job, "results", 0, results, "kept");
        else
            strings_add(&files, clean.paths.items[i]);
        free(results);
        char *problem = clean.only_tell ? NULL : scratch_remove_path(clean.paths.items[i]);
        if (problem)
            agent_note(NOTE_ERROR, "%s", problem);
        for (uint32_t f = 0; f < files.count; f++) {
            bool gone = clean.only_tell || file_access(files.items[f], F_OK) < 0;
            if (gone)
                tell(job, "file", 0, files.items[f], clean.only_tell ? "found" : "removed");
        }
        free(problem);
        strings_free(&files);
        free(job);
    }
}

/* Repeats until a pass finds no new process and all have died, because they may fork meanwhile. */
static const struct process *find_survivor(void)
{
    for (uint32_t waited = 0;; waited += STEP) {
        size_t before = clean.told.count;
        kill_marked();
        const struct process *survivor = NULL;
        for (size_t i = 0; i < clean.told.count && !clean.only_tell; i++)
            if (proc_alive(&clean.told.items[i]))
                survivor = &clean.told.items[i];
        if (clean.only_tell || (!survivor && clean.told.count == before) || waited >= KILL_TIMEOUT)
            return survivor;
        nanosleep(&(struct timespec){0, STEP * 1000L * 1000}, NULL);
    }
}

/* On the head. Asks each master of --keep-warm to close once its sessions have ended, so live jobs go on. */
static void clean_sockets(void)
{
    /* The search for scratch directories has been in the same places, and has named one that hangs. */
    struct strings hung = {0}, paths = job_sockets_list(false, &hung);
    strings_free(&hung);
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (scratch_is_avoided(path))
            continue;
        bool master = text_starts(text_base_name(path), WARM_PREFIX);
        if (master && (clean.only_tell || ssh_master_retire(path)))
            tell("", "connection", 0, path, clean.only_tell ? "found" : "closed");
        /* Trying a job's socket clears it if it is stale. */
        int fd = master || clean.only_tell ? -1 : job_sockets_connect(path);
        file_close(&fd);
    }
    strings_free(&paths);
}

static void clean_up(void)
{
    find_dead_jobs();
    const struct process *survivor = find_survivor();
    /* The directories stay as the evidence for the next try. */
    if (survivor)
        agent_note(NOTE_ERROR, "process %d (%s) outlived SIGKILL", survivor->pid, survivor->name);
    else
        remove_files();
    if (agent_self()->node == HEAD)
        clean_sockets();
}

static void tell_of_cache(const char *path, bool in_use)
{
    tell("", "cache", 0, path, in_use ? "kept" : clean.only_tell ? "found" : "removed");
}

static void empty_cache(void)
{
    char *problem = cache_empty(clean.only_tell, tell_of_cache);
    if (problem)
        agent_note(NOTE_ERROR, "%s", problem);
    free(problem);
}

static void emptied(const struct task_end *end)
{
    if (end->message)
        agent_note(NOTE_ERROR, "%s", end->message);
    ack_done(clean.tag);
}

/* After a path that hangs, it starts again without that one. */
static void cleaned(const struct task_end *end)
{
    if (end->path) {
        agent_note(NOTE_ERROR, "%s", end->message);
        scratch_avoid(end->path);
    }
    if (end->outcome == TASK_HUNG)
        file_query_start(clean_up, HANG_CLEAN, cleaned);
    else if (clean.cache)
        file_query_start(empty_cache, HANG_CLEAN_CACHE, emptied);
    else
        ack_done(clean.tag);
}

void clean_node(struct frame *frame)
{
    clean.tag = frame->tag;
    clean.only_tell = get_u8(&frame->body);
    clean.cache = get_u8(&frame->body);
    file_query_start(clean_up, HANG_CLEAN, cleaned);
}
