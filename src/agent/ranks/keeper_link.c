#include "agent/ranks/keeper_link.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/ranks/output.h"
#include "agent/tree/children.h"
#include "base/net.h"
#include "base/signals.h"
#include "common/orphans.h"
#include "common/scratch.h"
#include "keeper/main.h"

enum { SWEEP_STEP = 5, MARGIN = 2000, REMOVAL_TIMEOUT = 120 * 1000 };

static struct {
    struct keeper process;
    struct keeper_hooks hooks;
    struct link link;
    bool born_childless, swept, dead, over;
    struct pending_acks pending_acks;
    uint64_t died_at;
    struct timer timer;
} keeper;

pid_t keeper_link_pid(void)
{
    return keeper.dead ? -1 : keeper.process.pid;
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

static void sweep(void *context)
{
    /* If the keeper was this agent's only child, every orphan is the job's, whatever its environment says. */
    const struct agent *self = agent_self();
    bool only_job = keeper.born_childless && !tree_children();
    if (orphans_kill(only_job ? NULL : self->job->id, keeper.process.pid) &&
        loop_now() - keeper.died_at < KILL_TIMEOUT) {
        timer_start(&keeper.timer, SWEEP_STEP, sweep, context);
        return;
    }
    scratch_remove(self->job, self->node);
    mark_over();
}

static void mark_dead(void)
{
    keeper.dead = true;
    keeper.died_at = loop_now();
    link_close(&keeper.link);
    keeper.hooks.gone();
}

bool keeper_link_reaped(pid_t pid, int status)
{
    if (keeper.dead || pid != keeper.process.pid)
        return false;
    while (stream_read(&keeper.link.lanes[LANE_ORDERS]))
        continue;
    bool planned = keeper.swept && status == 0;
    if (!keeper.swept && WIFSIGNALED(status))
        agent_fault(PHASE_RUNNING, "its keeper was killed by SIG%s", signal_name(WTERMSIG(status)));
    else if (!keeper.swept)
        agent_fault(PHASE_RUNNING, "its keeper failed with status %d", WEXITSTATUS(status));
    mark_dead();
    if (planned)
        mark_over();
    else
        sweep(NULL);
    return true;
}

/* The keeper is stopped, or stuck in a file system. Killing it fires the lifelines, which kill the ranks. */
static void overdue(void *context)
{
    kill(keeper.process.pid, SIGKILL);
    agent_fault(PHASE_RUNNING, "its keeper (pid %d) did not finish in time", keeper.process.pid);
    mark_dead();
    timer_start(&keeper.timer, SWEEP_STEP, sweep, context);
}

static void hear(void *context, struct frame *frame)
{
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
    case MSG_ACK:
        pending_acks_remove(&keeper.pending_acks, frame->tag);
        break;
    case MSG_KEEPER_SWEPT:
        keeper.swept = true;
        link_close(&keeper.link);
        output_finish();
        timer_start(&keeper.timer, REMOVAL_TIMEOUT, overdue, context);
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

void keeper_link_start(const struct keeper_hooks *hooks)
{
    keeper.hooks = *hooks;
    const struct agent *self = agent_self();
    siginfo_t child;
    keeper.born_childless = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0;
    proc_adopt_orphans();
    if (keeper_start(&keeper.process, self->job, self->node, self->parent_fd)) {
        link_open(&keeper.link, keeper.process.link, keeper.process.link, hear, hear_end, NULL);
        return;
    }
    agent_fault(PHASE_AGENT, "cannot start a process: %s", strerror(errno));
    mark_dead();
    mark_over();
}

void keeper_link_order(struct frame *frame)
{
    if (keeper.dead || keeper.swept) {
        ack_done(frame->tag);
        return;
    }
    pending_acks_add(&keeper.pending_acks, frame->tag);
    link_send(&keeper.link, frame);
    if (frame->type != MSG_END || timer_running(&keeper.timer))
        return;
    /* `pkill -STOP mpilite` stops the keeper too. */
    kill(keeper.process.pid, SIGCONT);
    timer_start(&keeper.timer, (uint64_t)agent_self()->job->settings.grace + KILL_TIMEOUT + MARGIN, overdue,
                NULL);
}

void keeper_link_choose(const struct app *app)
{
    struct buffer body = {0};
    put_app(&body, app);
    link_post(&keeper.link, MSG_KEEPER_PROGRAM, 0, 0, &body);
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
    link_beat(&keeper.link);
}
