#include "agent/ranks/keeper_link.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/agent.h"
#include "agent/ranks/output.h"
#include "agent/ranks/start.h"
#include "agent/tree/children.h"
#include "base/net.h"
#include "base/signals.h"
#include "common/orphans.h"
#include "common/scratch.h"
#include "keeper/main.h"

enum { SWEEP_STEP = 5, MARGIN = 2000, REMOVAL_PATIENCE = 120 * 1000 };

static struct {
    struct keeper keeper;
    struct link link;
    bool born_childless, swept, dead, over;
    struct debts debts;
    uint64_t died_at;
    struct timer timer;
} custody;

pid_t custody_keeper(void)
{
    return custody.dead ? -1 : custody.keeper.pid;
}

bool custody_over(void)
{
    return custody.over;
}

static void conclude(void)
{
    timer_stop(&custody.timer);
    custody.over = true;
    debts_write_off(&custody.debts);
    output_finish();
    agent_review();
}

static void sweep(void *context)
{
    /* With no child but the keeper ever, all that it leaves is the job's, whatever its environment says. */
    const struct agent *self = agent_self();
    bool only_job = custody.born_childless && !tree_children();
    if (strays_kill(only_job ? NULL : self->job->id, custody.keeper.pid) &&
        loop_now() - custody.died_at < KILL_PATIENCE) {
        timer_start(&custody.timer, SWEEP_STEP, sweep, context);
        return;
    }
    scratch_remove(self->job, self->node);
    conclude();
}

static void bury(void)
{
    custody.dead = true;
    custody.died_at = loop_now();
    link_close(&custody.link);
    ranks_cancel_all();
}

bool custody_reaped(pid_t pid, int status)
{
    if (custody.dead || pid != custody.keeper.pid)
        return false;
    while (stream_read(&custody.link.lanes[LANE_ORDERS]))
        continue;
    bool planned = custody.swept && status == 0;
    if (!custody.swept && WIFSIGNALED(status))
        agent_fault(PHASE_RUNNING, "its keeper was killed by SIG%s", signal_name(WTERMSIG(status)));
    else if (!custody.swept)
        agent_fault(PHASE_RUNNING, "its keeper failed with status %d", WEXITSTATUS(status));
    bury();
    if (planned)
        conclude();
    else
        sweep(NULL);
    return true;
}

/* Stopped, or stuck in a file system. Its lifelines do what it could not. */
static void overdue(void *context)
{
    kill(custody.keeper.pid, SIGKILL);
    agent_fault(PHASE_RUNNING, "its keeper (pid %d) did not finish in time", custody.keeper.pid);
    bury();
    timer_start(&custody.timer, SWEEP_STEP, sweep, context);
}

static void hear(void *context, struct frame *frame)
{
    switch (frame->type) {
    case MSG_STARTED:
        ranks_started(frame->tag, (pid_t)get_u32(&frame->body));
        break;
    case MSG_EXIT:
        ranks_ended(frame->tag, get_fate(&frame->body));
        break;
    case MSG_NOTE:
        agent_note(frame->tag, "%s", get_string(&frame->body));
        break;
    case MSG_ACK:
        debts_pay(&custody.debts, frame->tag);
        break;
    case MSG_DONE:
        custody.swept = true;
        link_close(&custody.link);
        output_finish();
        timer_start(&custody.timer, REMOVAL_PATIENCE, overdue, context);
        break;
    default:
        break;
    }
}

/* SIGCHLD tells the rest. */
static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
}

void custody_start(void)
{
    const struct agent *self = agent_self();
    siginfo_t child;
    custody.born_childless = waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0;
    proc_adopt_orphans();
    if (keeper_start(&custody.keeper, self->job, self->node, self->witness)) {
        link_open(&custody.link, custody.keeper.link, custody.keeper.link, hear, hear_end, NULL);
        return;
    }
    agent_fault(PHASE_AGENT, "cannot start a process: %s", strerror(errno));
    bury();
    conclude();
}

void custody_order(struct frame *frame)
{
    if (custody.dead || custody.swept) {
        tree_obeyed(frame->tag);
        return;
    }
    debts_add(&custody.debts, frame->tag);
    link_send(&custody.link, frame);
    if (frame->type != MSG_END || timer_running(&custody.timer))
        return;
    /* `pkill -STOP mpilite` stops it too. */
    kill(custody.keeper.pid, SIGCONT);
    timer_start(&custody.timer, (uint64_t)agent_self()->job->settings.grace + KILL_PATIENCE + MARGIN, overdue,
                NULL);
}

void custody_choose(const struct app *app)
{
    struct buffer body = {0};
    put_app(&body, app);
    link_post(&custody.link, MSG_PROGRAM, 0, 0, &body);
}

bool custody_launch(uint32_t proc, const struct launch *launch)
{
    /* If the keeper has just died, that is the news, and it comes with SIGCHLD. */
    if (!net_send_fds(custody.keeper.parcels, launch->fds, launch->fd_count))
        return errno == EPIPE || errno == ECONNRESET;
    struct buffer body = {0};
    put_launch(&body, launch);
    link_post(&custody.link, MSG_RANK, 0, proc, &body);
    return true;
}

void custody_beat(void)
{
    link_beat(&custody.link);
}
