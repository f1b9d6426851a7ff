#include "agent/ranks/keeper_link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/ranks/output.h"
#include "agent/tree/children.h"
#include "base/net.h"
#include "base/signals.h"
#include "common/hang.h"
#include "common/orphans.h"
#include "common/scratch.h"
#include "files/wire/fetch.h"
#include "keeper/main.h"

enum { SWEEP_STEP = 5, MARGIN = 2000, WATCH_STEP = 1000, ENDING_WATCH_STEP = 250 };
/* How long one call on a file may take once the job ends, by a signal or normally. */
enum { LONGEST_HURRIED_CALL = 1500, LONGEST_CALL = 5000 };

static struct {
    struct keeper process;
    struct keeper_hooks hooks;
    void (*ready)(bool terminal), (*made)(uint32_t proc);
    struct link link;
    struct node_paths paths;
    bool born_childless, ending, swept, dead, over;
    bool fetching; /* the keeper is sending results, which may take any time as long as it gets on */
    bool fetch_refused;
    int signal;         /* that ends the job; 0 for a normal end */
    bool signal_passed; /* the agent has sent it to the ranks, in place of the keeper */
    bool heard;         /* since the last step of watch_keeper */
    uint32_t stuck_for, silent_for;
    struct pending_acks pending_acks;
    struct removal removal;
    uint64_t signalled_at, died_at;
    struct timer timer, watch;
} keeper;

pid_t keeper_link_pid(void)
{
    return keeper.dead ? -1 : keeper.process.helper.pid;
}

bool keeper_link_over(void)
{
    return keeper.over;
}

static void mark_over(void)
{
    timer_stop(&keeper.timer);
    keeper.over = true;
    pending_acks_clear(&keeper.pending_acks);
    output_finish();
    agent_review();
}

static uint32_t removal_timeout(void)
{
    return keeper.signal || keeper.fetch_refused ? HURRIED_REMOVAL_TIMEOUT : REMOVAL_TIMEOUT;
}

static void files_removed(const struct strings *problems)
{
    for (uint32_t i = 0; i < problems->count; i++)
        agent_note(NOTE_WARNING, "%s", problems->items[i]);
    mark_over();
}

/* A keeper that has swept leaves only what --keep-orphans spares, and files. */
static void sweep(void *context)
{
    /* If the keeper was this agent's only child, every orphan is the job's, whatever its environment says. */
    const struct agent *self = agent_self();
    bool only_job = keeper.born_childless && !tree_children();
    if (!keeper.swept && orphans_kill(only_job ? NULL : self->job->id, keeper.process.helper.pid) &&
        loop_now() - keeper.died_at < KILL_TIMEOUT) {
        timer_start(&keeper.timer, SWEEP_STEP, sweep, context);
        return;
    }
    if (!self->idle)
        scratch_start_removal(&keeper.removal);
    removal_await(&keeper.removal, removal_timeout(), files_removed);
}

/* Tells the head why no more results will come, if it still expects any. Frees the text. */
static void fail_fetch(char *why)
{
    struct buffer body = {0};
    put_string(&body, why);
    if (keeper.fetching)
        agent_report(MSG_FETCH, FETCH_END, &body);
    keeper.fetching = false;
    buffer_free(&body);
    free(why);
}

static void mark_dead(void)
{
    keeper.dead = true;
    keeper.died_at = loop_now();
    timer_stop(&keeper.watch);
    link_close(&keeper.link);
    keeper.hooks.gone();
}

bool keeper_link_reaped(pid_t pid, int status)
{
    if (keeper.dead || pid != keeper.process.helper.pid)
        return false;
    while (stream_read(&keeper.link.lanes[LANE_ORDERS]))
        continue;
    bool planned = keeper.swept && status == 0;
    if (!keeper.swept && WIFSIGNALED(status))
        agent_fault(PHASE_RUNNING, "its keeper was killed by SIG%s", signal_name(WTERMSIG(status)));
    else if (!keeper.swept)
        agent_fault(PHASE_RUNNING, "its keeper failed with status %d", WEXITSTATUS(status));
    fail_fetch(text_copy("its keeper was killed"));
    mark_dead();
    if (planned)
        mark_over();
    else
        sweep(NULL);
    return true;
}

const char *keeper_link_stuck_on(void)
{
    return keeper.dead ? NULL : helper_stuck_on(&keeper.process.helper, ENDING_WATCH_STEP);
}

static void report_stuck(const char *path)
{
    char *message = hang_message(HANG_ON_NODE, (struct hang_facts){.path = path});
    agent_fault(PHASE_RANKS, "%s", message);
    free(message);
}

/* The keeper is stopped, or stuck in a file system. Killing it fires the lifelines, which kill the ranks. */
static void overdue(void *context)
{
    const char *path = keeper_link_stuck_on();
    kill(keeper.process.helper.pid, SIGKILL);
    fail_fetch(path ? hang_message(HANG_ON_NODE, (struct hang_facts){.path = path})
                    : text_copy("its keeper was silent for --node-timeout"));
    /* If only files are left, the helpers that take over report those that they cannot remove either. */
    if (!keeper.swept && path)
        report_stuck(path);
    else if (!keeper.swept)
        agent_fault(PHASE_RUNNING, "its keeper (pid %d) %s", keeper.process.helper.pid,
                    keeper.ending ? "did not finish in time" : "was silent for --node-timeout");
    mark_dead();
    timer_start(&keeper.timer, SWEEP_STEP, sweep, context);
}

/* Gives the ranks of a stuck keeper their signal and their grace. Returns whether they still need it. */
static bool ranks_need_time(void)
{
    if (keeper.swept || !keeper.signal || keeper.signal == SIGKILL)
        return false;
    struct processes all = proc_descendants(keeper.process.helper.pid);
    bool alive = false;
    for (size_t i = 0; i < all.count; i++) {
        /* A child that is stuck in exec still has the keeper's name. */
        alive |= all.items[i].state != 'Z' && !text_equal(all.items[i].name, "mpilite-keeper");
        if (!keeper.signal_passed) {
            proc_signal(&all.items[i], keeper.signal);
            proc_signal(&all.items[i], SIGCONT);
        }
    }
    free(all.items);
    if (!keeper.signal_passed)
        keeper.signalled_at = loop_now();
    keeper.signal_passed = true;
    return alive && loop_now() - keeper.signalled_at < agent_self()->job->settings.grace;
}

/*
 * Watches for a call that hangs, and for a keeper that no longer answers heartbeats. Time is counted in
 * steps, so that a thaw of the whole node does not make either look long.
 */
static void watch_keeper(void *context)
{
    uint32_t step = keeper.ending ? ENDING_WATCH_STEP : WATCH_STEP, before = keeper.stuck_for;
    uint32_t start_timeout = agent_self()->job->settings.start_timeout;
    const char *path = helper_stuck_on(&keeper.process.helper, step);
    keeper.stuck_for = path ? keeper.stuck_for + step : 0;
    /* A keeper that looks through a large directory answers no heartbeat, but makes call after call. */
    bool busy = keeper.heard || path || helper_progress(&keeper.process.helper).age < step;
    keeper.silent_for = busy ? 0 : keeper.silent_for + step;
    keeper.heard = false;
    /* `pkill -STOP mpilite` stops the keeper too. */
    if (keeper.ending)
        kill(keeper.process.helper.pid, SIGCONT);
    timer_start(&keeper.watch, step, watch_keeper, context);
    if (!keeper.ending && keeper.stuck_for > start_timeout && before <= start_timeout)
        report_stuck(path);
    bool silent = keeper.silent_for > agent_self()->job->settings.node_timeout;
    bool hurried = keeper.signal || keeper.fetch_refused;
    if (keeper.fetching ? silent || keeper.stuck_for > start_timeout
        : keeper.ending
            ? keeper.stuck_for >= (hurried ? LONGEST_HURRIED_CALL : LONGEST_CALL) && !ranks_need_time()
            : silent)
        overdue(context);
}

/* A fetch has no deadline as a whole. The removal's begins after it. */
static void set_fetching(bool fetching)
{
    keeper.fetching = fetching;
    if (fetching)
        timer_stop(&keeper.timer);
    else
        timer_start(&keeper.timer, removal_timeout(), overdue, NULL);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    keeper.heard = true;
    switch (frame->type) {
    case MSG_STARTED:
        keeper.hooks.rank_started(frame->tag, (pid_t)get_u32(&frame->body));
        break;
    case MSG_EXIT:
        keeper.hooks.rank_ended(frame->tag, get_rank_exit(&frame->body));
        break;
    case MSG_NOTE:
        agent_note(frame->tag, "%s", get_string(&frame->body));
        break;
    case MSG_ROW:
        agent_self()->up(&(struct frame){MSG_ROW, agent_self()->node, frame->tag, frame->body});
        break;
    case MSG_ACK:
        pending_acks_remove(&keeper.pending_acks, frame->tag);
        break;
    case MSG_LOST:
        agent_fault(PHASE_RANKS, "%s", get_string(&frame->body));
        break;
    case MSG_KEEPER_READY:
        node_paths_free(&keeper.paths);
        keeper.paths = get_node_paths(&frame->body);
        keeper.ready(frame->tag);
        break;
    case MSG_HELPER:
        keeper.made(frame->node);
        break;
    case MSG_KEEPER_FILE:
        scratch_moved(frame->tag, get_string(&frame->body));
        break;
    case MSG_KEEPER_SWEPT:
        keeper.swept = true;
        link_post(&keeper.link, MSG_KEEPER_SWEPT, 0, 0, NULL);
        output_finish();
        set_fetching(agent_self()->job->settings.fetch && !keeper.fetch_refused);
        break;
    case MSG_KEEPER_FETCHED:
        set_fetching(false);
        break;
    case MSG_FETCH:
        frame->node = agent_self()->node;
        agent_self()->up(frame);
        break;
    default:
        break;
    }
}

/* The keeper's end is handled at SIGCHLD, which brings its status. */
static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
}

static void send_leftover(const char *path)
{
    struct buffer body = {0};
    put_string(&body, path);
    link_post(&keeper.link, MSG_KEEPER_FILE, 0, 0, &body);
}

void keeper_link_start(const struct keeper_hooks *hooks)
{
    keeper.hooks = *hooks;
    const struct agent *self = agent_self();
    siginfo_t child;
    keeper.born_childless = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0;
    proc_adopt_orphans();
    bool started = keeper_start(&keeper.process, self->job, self->node, self->parent_fd, self->idle);
    scratch_leave_to_keeper(send_leftover);
    if (started) {
        link_open(&keeper.link, keeper.process.helper.fd, keeper.process.helper.fd, hear, hear_end, NULL);
        timer_start(&keeper.watch, WATCH_STEP, watch_keeper, NULL);
        return;
    }
    agent_fault(PHASE_AGENT, "cannot start a process: %s", strerror(errno));
    mark_dead();
    mark_over();
}

/* The order may come again, with a signal after a normal end, or with KILL after another signal. */
static void note_end(int number)
{
    bool first = !keeper.ending, hurries = number && !keeper.signal;
    keeper.ending = true;
    if (hurries || number == SIGKILL)
        keeper.signal = number;
    if (hurries && keeper.removal.done)
        removal_await(&keeper.removal, removal_timeout(), files_removed);
    if (keeper.dead)
        return;
    if (keeper.swept && hurries && !keeper.fetching)
        timer_start(&keeper.timer, removal_timeout(), overdue, NULL);
    if (!first)
        return;
    timer_start(&keeper.watch, ENDING_WATCH_STEP, watch_keeper, NULL);
    timer_start(&keeper.timer, (uint64_t)agent_self()->job->settings.grace + KILL_TIMEOUT + MARGIN, overdue,
                NULL);
}

void keeper_link_order(struct frame *frame)
{
    if (frame->type == MSG_END)
        note_end(get_end_order(frame->body).signal);
    if (keeper.dead || keeper.swept) {
        ack_done(frame->tag);
        return;
    }
    pending_acks_add(&keeper.pending_acks, frame->tag);
    link_send(&keeper.link, frame);
}

void keeper_link_fetch_reply(struct frame *frame)
{
    struct reader body = frame->body;
    if (keeper.dead)
        return;
    keeper.fetch_refused |= get_u8(&body) == FETCH_KEEP;
    if (keeper.fetch_refused && keeper.fetching)
        set_fetching(false);
    link_send(&keeper.link, frame);
}

void keeper_link_choose(const struct app *app, const struct environment *env, void (*ready)(bool))
{
    keeper.ready = ready;
    struct buffer body = {0};
    struct app program = *app;
    program.env = (struct strings){0};
    put_app(&body, &program);
    put_environment(&body, env);
    link_post(&keeper.link, MSG_KEEPER_PROGRAM, 0, 0, &body);
}

const struct node_paths *keeper_link_paths(void)
{
    return &keeper.paths;
}

void keeper_link_make_directory(const char *path, uint32_t proc, void (*made)(uint32_t))
{
    keeper.made = made;
    struct buffer body = {0};
    put_string(&body, path);
    link_post(&keeper.link, MSG_HELPER, proc, 0, &body);
}

bool keeper_link_launch(uint32_t proc, const struct launch *launch)
{
    /* If the keeper has just died, SIGCHLD will report that, and this rank's failure would only hide it. */
    if (!net_send_fds(keeper.process.fd_socket, launch->fds, launch->fd_count))
        return errno == EPIPE || errno == ECONNRESET;
    struct buffer body = {0};
    put_launch(&body, launch);
    link_post(&keeper.link, MSG_KEEPER_RANK, 0, proc, &body);
    return true;
}

void keeper_link_beat(void)
{
    struct buffer body = {0};
    put_u64(&body, boot_clock());
    link_post(&keeper.link, MSG_BEAT, 0, 0, &body);
}
