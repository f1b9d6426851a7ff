#include "agent/ranks/keeper_link.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/ranks/keeper_state.h"
#include "agent/ranks/output.h"
#include "agent/ranks/share_link.h"
#include "agent/tree/children.h"
#include "base/file.h"
#include "base/net.h"
#include "base/signals.h"
#include "common/hang.h"
#include "common/orphans.h"
#include "common/scratch.h"
#include "files/wire/fetch.h"
#include "keeper/main.h"

enum { SWEEP_STEP = 5, NOTICEABLE = 250 };

static struct {
    enum keeper_state state;
    uint64_t entered_at;
    struct keeper process;
    struct keeper_hooks hooks;
    void (*ready)(struct app_facts facts), (*made)(uint32_t proc);
    struct link link;
    struct node_paths paths;
    struct pending_acks pending_acks;
    bool born_childless;
    bool holds_results, fetch_ended;

    /* What the head has ordered. */
    int signal; /* that ends the job; 0 for a normal end */
    bool fetch_refused;

    /* For watch_keeper. */
    bool heard;
    uint32_t stuck_for, silent_for;
    uint64_t grace_ends; /* once the agent has signalled the ranks in place of the keeper; else 0 */

    struct removal removal;
    struct timer deadline, watch;
} keeper;

static void handle(enum keeper_event event);

static struct keeper_limits limits(void)
{
    return keeper_limits(keeper.state, keeper.signal || keeper.fetch_refused, &agent_self()->job->settings);
}

pid_t keeper_link_pid(void)
{
    return keeper_lives(keeper.state) ? keeper.process.helper.pid : -1;
}

bool keeper_link_over(void)
{
    return keeper.state == KEEPER_OVER;
}

const char *keeper_link_stuck_on(void)
{
    return keeper_lives(keeper.state) ? helper_stuck_on(&keeper.process.helper, NOTICEABLE) : NULL;
}

/* The other nodes' last set waits until the head knows that no more results will come from here. */
static void end_fetch(const char *why)
{
    if (keeper.fetch_ended || !agent_self()->job->settings.fetch)
        return;
    keeper.fetch_ended = true;
    struct buffer body = {0};
    put_string(&body, why);
    agent_report(MSG_FETCH, FETCH_OVER, &body);
}

bool keeper_link_reaped(pid_t pid, int status)
{
    if (pid != keeper_link_pid())
        return false;
    while (stream_read(&keeper.link.lanes[LANE_ORDERS]))
        continue;
    if (keeper_has_ranks(keeper.state) && WIFSIGNALED(status))
        agent_fault(PHASE_RUNNING, "its keeper was killed by SIG%s", signal_name(WTERMSIG(status)));
    else if (keeper_has_ranks(keeper.state))
        agent_fault(PHASE_RUNNING, "its keeper failed with status %d", WEXITSTATUS(status));
    end_fetch(status ? "its keeper was killed" : "");
    handle(status ? KEEPER_ON_DEATH : KEEPER_ON_EXIT);
    return true;
}

/* Handed over; NULL if it waits for no file. */
static char *explain_stuck(void)
{
    const char *path = keeper_link_stuck_on();
    return path ? hang_message(HANG_ON_NODE, (struct hang_facts){.path = path}) : NULL;
}

/* The keeper is stopped, or stuck in a file system. Killing it fires the lifelines, which kill the ranks. */
static void overdue(void *context)
{
    (void)context;
    char *stuck = explain_stuck();
    kill(keeper.process.helper.pid, SIGKILL);
    end_fetch(stuck ? stuck : "its keeper was silent for --node-timeout");
    /* If only files are left, the helpers that take over report those that they cannot remove either. */
    if (keeper_has_ranks(keeper.state) && stuck)
        agent_fault(PHASE_RANKS, "%s", stuck);
    else if (keeper_has_ranks(keeper.state))
        agent_fault(PHASE_RUNNING, "its keeper (pid %d) %s", keeper.process.helper.pid,
                    keeper.state == KEEPER_ENDING ? "did not finish in time"
                                                  : "was silent for --node-timeout");
    free(stuck);
    handle(KEEPER_ON_DEATH);
}

/* Gives the ranks of a stuck keeper their signal and their grace. Returns whether they still need it. */
static bool ranks_need_time(void)
{
    if (keeper.state != KEEPER_ENDING || !keeper.signal || keeper.signal == SIGKILL)
        return false;
    struct processes all = proc_descendants(keeper.process.helper.pid);
    bool alive = false;
    for (size_t i = 0; i < all.count; i++) {
        /* A child that is stuck in exec still has the keeper's name. */
        alive |= all.items[i].state != 'Z' && !text_equal(all.items[i].name, "mpilite-keeper");
        if (!keeper.grace_ends) {
            proc_signal(&all.items[i], keeper.signal);
            proc_signal(&all.items[i], SIGCONT);
        }
    }
    free(all.items);
    if (!keeper.grace_ends)
        keeper.grace_ends = loop_now() + agent_self()->job->settings.grace;
    return alive && loop_now() < keeper.grace_ends;
}

/* While the job runs, the head decides what a call that hangs means. The ranks may not need the keeper. */
static void report_stuck(void)
{
    char *stuck = explain_stuck();
    if (stuck)
        agent_fault(PHASE_RANKS, "%s", stuck);
    free(stuck);
}

/*
 * Watches for a call that hangs, and for a keeper that no longer answers heartbeats. Time is counted in
 * steps, so that a thaw of the whole node does not make either look long.
 */
static void watch_keeper(void *context)
{
    struct keeper_limits limit = limits();
    struct helper_progress progress = helper_progress(&keeper.process.helper);
    bool was_stuck = keeper.stuck_for >= limit.call;
    keeper.stuck_for = progress.waiting && progress.age >= limit.step ? keeper.stuck_for + limit.step : 0;
    /* A keeper that looks through a large directory answers no heartbeat, but makes call after call. */
    bool busy = keeper.heard || progress.waiting || progress.age < limit.step;
    keeper.silent_for = busy ? 0 : keeper.silent_for + limit.step;
    keeper.heard = false;
    timer_start(&keeper.watch, limit.step, watch_keeper, context);
    bool stuck = keeper.stuck_for >= limit.call, silent = limit.silence && keeper.silent_for > limit.silence;
    bool running = keeper.state == KEEPER_RUNNING;
    /* `pkill -STOP mpilite` stops the keeper too. */
    if (!running)
        kill(keeper.process.helper.pid, SIGCONT);
    if (running && stuck && !was_stuck)
        report_stuck();
    if (silent || (!running && stuck && !ranks_need_time()))
        overdue(context);
}

static void start_watching(void)
{
    struct keeper_limits limit = limits();
    timer_start(&keeper.watch, limit.step, watch_keeper, NULL);
    if (limit.whole)
        timer_start(&keeper.deadline, limit.whole, overdue, NULL);
}

static void kill_orphans(void *context)
{
    /* If the keeper was this agent's only child, every orphan is the job's, whatever its environment says. */
    bool only_job = keeper.born_childless && !tree_children();
    if (orphans_kill(only_job ? NULL : agent_self()->job->id, keeper.process.helper.pid) &&
        loop_now() - keeper.entered_at < limits().whole)
        timer_start(&keeper.deadline, SWEEP_STEP, kill_orphans, context);
    else
        handle(KEEPER_ON_NO_ORPHANS);
}

static void start_killing_orphans(void)
{
    kill_orphans(NULL);
}

static void files_removed(const struct strings *problems)
{
    for (uint32_t i = 0; i < problems->count; i++)
        agent_note(NOTE_WARNING, "%s", problems->items[i]);
    handle(KEEPER_ON_NO_FILES);
}

static void remove_files(void)
{
    if (!keeper.removal.done && !agent_self()->idle)
        scratch_start_removal(&keeper.removal);
    removal_await(&keeper.removal, (uint32_t)limits().whole, files_removed);
}

static void finish(void)
{
    pending_acks_clear(&keeper.pending_acks);
    output_finish();
    agent_review();
}

static void enter(enum keeper_state state)
{
    static void (*const on_entry[KEEPER_STATES])(void) = {
        [KEEPER_RUNNING] = start_watching,
        [KEEPER_ENDING] = start_watching,
        [KEEPER_FETCHING] = start_watching,
        [KEEPER_REMOVING] = start_watching,
        [KEEPER_DEAD] = start_killing_orphans,
        [KEEPER_REPLACED] = remove_files,
        [KEEPER_OVER] = finish,
    };
    bool dies = keeper_lives(keeper.state) && !keeper_lives(state);
    keeper.state = state;
    keeper.entered_at = loop_now();
    timer_stop(&keeper.watch);
    timer_stop(&keeper.deadline);
    if (state > KEEPER_FETCHING)
        end_fetch("");
    if (dies) {
        link_close(&keeper.link);
        /* A descriptor of FUSE that is still on its way would keep its mount alive. */
        file_close(&keeper.process.fd_socket);
        share_link_stop();
        keeper.hooks.gone();
    }
    on_entry[state]();
}

static void handle(enum keeper_event event)
{
    enum keeper_state state = keeper_next(keeper.state, event);
    if (state != KEEPER_STAYS)
        enter(state);
}

static void serve_mount(uint32_t mount)
{
    int fuse = -1;
    if (net_receive_fds(keeper.process.fd_socket, &fuse, 1))
        share_link_start(mount, fuse);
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
    case MSG_KEEPER_FAULT:
        agent_fault(PHASE_RANKS, "%s", get_string(&frame->body));
        break;
    case MSG_KEEPER_READY:
        node_paths_free(&keeper.paths);
        wire_node_paths((struct wire){.in = &frame->body}, &keeper.paths);
        keeper.ready((struct app_facts){.terminal = frame->tag, .takes_shares = get_u8(&frame->body)});
        break;
    case MSG_KEEPER_DIRECTORY:
        keeper.made(frame->node);
        break;
    case MSG_KEEPER_SCRATCH:
        scratch_moved(frame->tag, get_string(&frame->body));
        break;
    case MSG_KEEPER_FUSE:
        serve_mount(frame->tag);
        break;
    case MSG_KEEPER_SETTLING:
        handle(KEEPER_ON_SETTLING);
        break;
    case MSG_KEEPER_SWEPT:
        link_post(&keeper.link, MSG_KEEPER_FINISH, 0, 0, NULL);
        output_finish();
        handle(keeper.holds_results && !keeper.fetch_refused ? KEEPER_ON_SWEPT_WITH_FETCH : KEEPER_ON_SWEPT);
        break;
    case MSG_KEEPER_FETCHED:
        handle(KEEPER_ON_FETCH_OVER);
        break;
    case MSG_FETCH:
        keeper.holds_results = true;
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
    link_post(&keeper.link, MSG_KEEPER_LEFTOVER, 0, 0, &body);
}

void keeper_link_start(const struct keeper_hooks *hooks)
{
    keeper.hooks = *hooks;
    const struct agent *self = agent_self();
    siginfo_t child;
    keeper.born_childless = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0;
    proc_adopt_orphans();
    bool started = keeper_start(&keeper.process, self->job, self->node, self->parent_fd, self->idle);
    int error = errno;
    scratch_leave_to_keeper(send_leftover);
    enter(KEEPER_RUNNING);
    if (started) {
        link_open(&keeper.link, keeper.process.helper.fd, keeper.process.helper.fd, hear, hear_end, NULL);
        return;
    }
    agent_fault(PHASE_AGENT, "cannot start a process: %s", strerror(error));
    handle(KEEPER_ON_NO_FORK);
}

/* The order may come again, with a signal after a normal end, or with KILL after another signal. */
static void note_end(int number)
{
    bool hurries = number && !keeper.signal;
    if (hurries || number == SIGKILL)
        keeper.signal = number;
    handle(KEEPER_ON_END);
    if (hurries)
        handle(KEEPER_ON_HURRY);
}

void keeper_link_order(struct frame *frame)
{
    if (frame->type == MSG_END)
        note_end(get_end_order(frame->body).signal);
    if (!keeper_has_ranks(keeper.state)) {
        ack_done(frame->tag);
        return;
    }
    pending_acks_add(&keeper.pending_acks, frame->tag);
    link_send(&keeper.link, frame);
}

void keeper_link_fetch_reply(struct frame *frame)
{
    struct reader body = frame->body;
    if (!keeper_lives(keeper.state))
        return;
    keeper.fetch_refused |= get_u8(&body) == FETCH_KEEP;
    if (keeper.fetch_refused)
        handle(KEEPER_ON_FETCH_OVER);
    link_send(&keeper.link, frame);
}

void keeper_link_choose(const struct app *app, const struct environment *env, const struct cpu_claim *claim,
                        void (*ready)(struct app_facts))
{
    keeper.ready = ready;
    struct buffer body = {0};
    struct app program = *app;
    program.env = (struct strings){0};
    put_app(&body, &program);
    put_environment(&body, env);
    put_cpu_claim(&body, claim);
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
    link_post(&keeper.link, MSG_KEEPER_DIRECTORY, proc, 0, &body);
}

bool keeper_link_launch(uint32_t proc, const struct launch *launch)
{
    /* If the keeper has just died, SIGCHLD will report that, and this rank's failure would only hide it. */
    if (!net_send_fds(keeper.process.fd_socket, launch->fds, launch->fd_count))
        return errno == EPIPE || errno == ECONNRESET || !keeper_lives(keeper.state);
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
