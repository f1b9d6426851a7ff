#include "control/main.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/proc.h"
#include "common/control_wire.h"
#include "common/job_sockets.h"
#include "common/rows.h"
#include "common/stacks_show.h"
#include "transport.h"

enum { TIMEOUT = 5000, MOST_CALLS = 3, MOST_AT_ONCE = 256 };

struct target {
    const char *path, *id;
    struct link link;
    struct strings about;
    struct rows rows;
    bool waiting, cut, gone;
    char *error;
    struct timer silence;
};

struct targets {
    struct target *items;
    size_t count;
};

static size_t waiting;
static struct strings unlisted;

static void finish_call(struct target *target, const char *error)
{
    link_close(&target->link);
    timer_stop(&target->silence);
    if (!target->waiting)
        return;
    target->waiting = false;
    target->error = error ? text_copy(error) : NULL;
    if (!--waiting)
        loop_stop();
}

static void time_out(void *context)
{
    finish_call(context, "it does not answer; its agent may be frozen");
}

static void hear(void *context, struct frame *frame)
{
    struct target *target = context;
    struct strings cells = get_strings(&frame->body);
    timer_start(&target->silence, TIMEOUT, time_out, target);
    if (frame->tag == CONTROL_ROW) {
        *APPEND(target->rows.items, target->rows.count) = cells;
        return;
    }
    if (frame->tag == CONTROL_END)
        finish_call(target, cells.count ? cells.items[0] : NULL);
    strings_free(&cells);
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)lane, (void)why;
    ((struct target *)context)->cut = true;
    finish_call(context, "it hung up without an answer");
}

static void call(struct target *target, struct control_request request)
{
    int fd = job_sockets_connect(target->path);
    rows_free(&target->rows);
    free(target->error);
    target->cut = false;
    target->gone = fd < 0 && errno == ENOENT;
    target->error = fd < 0 && !target->gone ? text_copy(strerror(errno)) : NULL;
    if (fd < 0)
        return;
    struct buffer body = {0};
    put_request(&body, request);
    target->link = (struct link){0};
    link_post(&target->link, MSG_CONTROL, 0, 0, &body);
    link_open(&target->link, fd, fd, hear, hear_end, target);
    timer_start(&target->silence, TIMEOUT, time_out, target);
    target->waiting = true;
    waiting++;
}

static size_t most_at_once(void)
{
    struct rlimit files = {0};
    file_raise_limit();
    getrlimit(RLIMIT_NOFILE, &files);
    return (size_t)GREATER(LESSER(files.rlim_cur / 3, MOST_AT_ONCE), 1);
}

static bool is_queued(const struct target *target)
{
    return text_equal(cell(&target->about, ABOUT_STATE), "queued");
}

/* The youngest goes first, so that no job in the queue wakes for one that is ended before it. */
static void call_some(const struct targets *targets, struct control_request request, bool again, bool queued)
{
    size_t most = most_at_once();
    for (size_t i = targets->count; i-- > 0;) {
        struct target *target = &targets->items[i];
        if (is_queued(target) == queued && (!again || target->cut))
            call(target, request);
        if (waiting && (waiting >= most || !i))
            loop_run();
    }
}

/*
 * A job hangs up when it ends or restarts. Calling again finds the next attempt, or no job. Queued jobs are
 * asked first, or they would start in the slots that --kill all sets free.
 */
static void ask(const struct targets *targets, struct control_request request)
{
    for (int round = 0; round < 2 * MOST_CALLS; round++)
        call_some(targets, request, round % MOST_CALLS, round < MOST_CALLS);
}

/* Jobs make their sockets again soon after a cleaner of /tmp has removed them. */
static void await_missing_jobs(void)
{
    for (int waited = 0; waited < LONGEST_RENEWAL && job_sockets_are_missing(); waited += RENEWAL_LOOK)
        nanosleep(&(struct timespec){0, RENEWAL_LOOK * 1000L * 1000}, NULL);
}

static bool matches(const struct target *target, const char *job)
{
    return !job || text_equal(job, "all") || text_equal(job, target->id) ||
           text_equal(job, cell(&target->about, ABOUT_NAME)) ||
           text_equal(job, cell(&target->about, ABOUT_PID));
}

static double age_of(const struct target *target)
{
    return strtod(cell(&target->about, ABOUT_AGE), NULL);
}

/* The oldest first. */
static int compare_ages(const void *a, const void *b)
{
    return (age_of(a) < age_of(b)) - (age_of(a) > age_of(b));
}

/* Keeps the jobs that JOB names. One that does not answer may be the one that is meant. */
static void select_jobs(struct targets *targets, const char *job)
{
    size_t kept = 0;
    for (size_t i = 0; i < targets->count; i++) {
        struct target *target = &targets->items[i];
        if (target->rows.count) {
            strings_add_all(&target->about, target->rows.items);
        } else {
            strings_add(&target->about, target->id);
            strings_add(&target->about, "");
            strings_add(&target->about, "unresponsive");
        }
        if (!target->gone && matches(target, job)) {
            targets->items[kept++] = *target;
            continue;
        }
        if (target->error)
            complain("passing over job %s: %s", target->id, target->error);
        strings_free(&target->about);
        rows_free(&target->rows);
        free(target->error);
    }
    targets->count = kept;
}

static void find(struct targets *targets, const char *job, bool others)
{
    static struct strings paths;
    strings_free(&paths);
    paths = job_sockets_list(others, &unlisted);
    /* With an id, no other job is asked, so a frozen one costs no time. */
    bool by_id = false;
    for (uint32_t i = 0; job && i < paths.count; i++)
        by_id |= text_equal(job, text_base_name(paths.items[i]));
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *id = text_base_name(paths.items[i]);
        if (by_id ? text_equal(id, job) : !text_starts(id, WARM_PREFIX))
            *APPEND(targets->items, targets->count) = (struct target){.path = paths.items[i], .id = id};
    }
    ask(targets, (struct control_request){VERB_DESCRIBE, 0});
    select_jobs(targets, job);
    if (targets->count)
        qsort(targets->items, targets->count, sizeof *targets->items, compare_ages);
}

/*
 * After --kill, waits for the front to exit too, so that whoever looks at the process table next finds
 * nothing.
 */
static void await_launcher(const struct target *target)
{
    enum { STEP = 2 * 1000 * 1000, MOST_STEPS = 500 };
    struct process front;
    uint32_t pid;
    if (text_number(cell(&target->about, ABOUT_PID), 1, INT32_MAX, &pid) && proc_read((pid_t)pid, &front))
        for (int i = 0; i < MOST_STEPS && proc_alive(&front); i++)
            nanosleep(&(struct timespec){0, STEP}, NULL);
}

static const struct column job_columns[] = {
    {"job", "JOB", CELL_TEXT},
    {"name", "NAME", CELL_TEXT},
    {"state", "STATE", CELL_TEXT},
    {"age_seconds", "AGE", CELL_SECONDS},
    {"ranks", "RANKS", CELL_NUMBER},
    {"nodes", "NODES", CELL_NUMBER},
    {"pid", "PID", CELL_NUMBER},
    {"command", "COMMAND", CELL_TEXT},
    {"directory", NULL, CELL_TEXT},
    {"staged_directory", NULL, CELL_TEXT},
    {0},
};

static const struct column action_columns[] = {
    {"job", NULL, CELL_TEXT},
    {"action", NULL, CELL_TEXT},
    {"ok", NULL, CELL_YES_NO},
    {"error", NULL, CELL_TEXT},
    {0},
};

static void put_processes(struct buffer *out, const struct rows *rows, size_t jobs, bool json)
{
    bool spawned = false;
    for (size_t i = 0; i < rows->count; i++)
        spawned |= strtol(cell(&rows->items[i], 1), NULL, 10) > 0;
    const struct column columns[] = {
        {"job", jobs > 1 ? "JOB" : NULL, CELL_TEXT},
        {"world", spawned ? "WORLD" : NULL, CELL_NUMBER},
        {"rank", "RANK", CELL_NUMBER},
        {"host", "HOST", CELL_TEXT},
        {"pid", "PID", CELL_NUMBER},
        {"parent", NULL, CELL_NUMBER},
        {"state", "STATE", CELL_TEXT},
        {"cpu_seconds", "CPU", CELL_SECONDS},
        {"memory_bytes", "MEMORY", CELL_BYTES},
        {"command", "COMMAND", CELL_TEXT},
        {"staged_directory", NULL, CELL_TEXT},
        {0},
    };
    put_rows(out, columns, rows, json);
}

/* What the table of --ps cannot show goes to stderr, so that scripts can go on reading the table. */
static void comment_on_processes(const struct target *target, bool json)
{
    enum { HOST = 3, STAGED = 10 };
    struct strings hosts = {0};
    const char *state = cell(&target->about, ABOUT_STATE);
    if (!target->rows.count && !target->error && !target->gone)
        complain("job %s is %s, and has no processes at the moment", target->id, state);
    for (size_t i = 0; i < target->rows.count && !json; i++) {
        const char *host = cell(&target->rows.items[i], HOST), *staged = cell(&target->rows.items[i], STAGED);
        if (*staged && !strings_have(&hosts, host)) {
            strings_add(&hosts, host);
            complain("%s: the staged directory is %s", host, staged);
        }
    }
    strings_free(&hosts);
}

static void add_action(struct rows *rows, const struct target *target, enum verb verb)
{
    const char *error = target->error;
    rows_add(rows,
             (const char *[]){target->id, verb_name(verb), error ? "no" : "yes", error ? error : "", NULL});
}

static void put_results(struct buffer *out, const struct targets *targets, enum verb verb, bool json)
{
    struct rows rows = {0};
    for (size_t i = 0; i < targets->count; i++) {
        const struct target *target = &targets->items[i];
        if (verb == VERB_DESCRIBE)
            strings_add_all(APPEND(rows.items, rows.count), &target->about);
        else if (verb >= VERB_SIGNAL && json)
            add_action(&rows, target, verb);
        for (size_t r = 0; (verb == VERB_PS || verb == VERB_STACKS) && r < target->rows.count; r++)
            strings_add_all(APPEND(rows.items, rows.count), &target->rows.items[r]);
    }
    if (verb == VERB_PS)
        put_processes(out, &rows, targets->count, json);
    else if (verb == VERB_STACKS)
        put_stacks(out, &rows, targets->count > 1, json);
    else
        put_rows(out, verb == VERB_DESCRIBE ? job_columns : action_columns, &rows, json);
    rows_free(&rows);
}

static bool is_one_job(const struct targets *targets, const char *job)
{
    struct strings ids = {0};
    for (size_t i = 0; i < targets->count; i++)
        strings_add(&ids, targets->items[i].id);
    char *list = strings_join(&ids, ", ");
    if (!job && targets->count != 1)
        complain("%s%s",
                 targets->count ? "several jobs run, so name one: " : "no job of yours runs on this host",
                 list);
    else if (!targets->count)
        complain("no job '%s' of yours runs on this host; mpilite --jobs lists them", job);
    else if (targets->count > 1)
        complain("'%s' names several jobs: %s; give one id", job, list);
    free(list);
    strings_free(&ids);
    return targets->count == 1;
}

int control_main(const struct plan *plan)
{
    static const enum verb verbs[] = {
        [COMMAND_JOBS] = VERB_DESCRIBE, [COMMAND_PS] = VERB_PS,           [COMMAND_STACKS] = VERB_STACKS,
        [COMMAND_SIGNAL] = VERB_SIGNAL, [COMMAND_SUSPEND] = VERB_SUSPEND, [COMMAND_RESUME] = VERB_RESUME,
        [COMMAND_KILL] = VERB_KILL,     [COMMAND_FETCH_NOW] = VERB_FETCH,
    };
    static struct targets targets;
    enum verb verb = verbs[plan->command];
    bool one = plan->job ? !text_equal(plan->job, "all") : verb != VERB_DESCRIBE;
    void (*inherited)(int) = signal(SIGPIPE, SIG_IGN);
    if (!one && verb == VERB_KILL)
        await_missing_jobs();
    find(&targets, plan->job, false);
    if (one && plan->job && !targets.count && geteuid() == 0)
        find(&targets, plan->job, true);
    for (uint32_t i = 0; i < unlisted.count; i++)
        complain("%s", unlisted.items[i]);
    if (one && !is_one_job(&targets, plan->job))
        return 1;
    int status = !one && unlisted.count;
    if (verb != VERB_DESCRIBE)
        ask(&targets, (struct control_request){verb, plan->signal});
    for (size_t i = 0; verb != VERB_DESCRIBE && i < targets.count; i++) {
        struct target *target = &targets.items[i];
        if (one && target->gone && verb != VERB_KILL)
            target->error = text_copy("it has ended");
        if (target->error)
            complain("job %s: %s", target->id, target->error);
        else if (verb == VERB_KILL)
            await_launcher(target);
        status |= target->error != NULL;
    }
    struct buffer out = {0};
    put_results(&out, &targets, verb, plan->json);
    signal(SIGPIPE, inherited);
    if (!file_write(1, out.data, out.size)) {
        complain("cannot write stdout: %s", strerror(errno));
        status = 1;
    }
    for (size_t i = 0; verb == VERB_PS && i < targets.count; i++)
        comment_on_processes(&targets.items[i], plan->json);
    buffer_free(&out);
    return status;
}
