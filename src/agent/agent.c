#include "agent/agent.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/core/acks.h"
#include "agent/core/credit.h"
#include "agent/core/lease.h"
#include "agent/queries/check.h"
#include "agent/queries/clean.h"
#include "agent/queries/diagnosis.h"
#include "agent/queries/file_query.h"
#include "agent/queries/kept_results.h"
#include "agent/queries/ps.h"
#include "agent/queries/stacks.h"
#include "agent/queries/survey.h"
#include "agent/ranks/keeper_link.h"
#include "agent/ranks/output.h"
#include "agent/ranks/pmi_sockets.h"
#include "agent/ranks/share_link.h"
#include "agent/ranks/start.h"
#include "agent/ranks/stdin.h"
#include "agent/tree/bootstrap.h"
#include "agent/tree/children.h"
#include "agent/tree/login.h"
#include "base/file.h"
#include "base/proc.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "common/orphans.h"
#include "common/scratch.h"
#include "files/wire/fetch.h"

static struct {
    bool suspended, held, ending, done;
    struct timer last_look;
} agent;

static void review(void *context)
{
    if (agent.done || !agent.ending || !keeper_link_over() || !output_over() || !tree_over() ||
        !kept_results_over() || !diagnosis_over())
        return;
    bootstrap_cancel();
    /* On the head, the front inherits them and waits. */
    if (agent_self()->node != HEAD && orphans_still_dying()) {
        timer_start(&agent.last_look, DYING_STEP, review, context);
        return;
    }
    agent.done = true;
    agent_report(MSG_DONE, 0, NULL);
}

static void end(struct frame *frame)
{
    agent.ending = true;
    tree_end(get_end_order(frame->body).linger);
    ranks_cancel_all();
    stacks_cancel();
    file_query_cancel();
    keeper_link_order(frame);
    share_link_end(get_end_order(frame->body));
    agent_review();
}

static void cancel(struct frame *frame)
{
    ranks_cancel(frame->body);
    keeper_link_order(frame);
}

static void add_world(struct frame *frame)
{
    ranks_add_world(frame);
    if (!agent.ending)
        kept_results_mention();
}

/* The keeper acknowledges each piece once it is written, which paces the sender. */
static void stage(struct frame *frame)
{
    if (agent_self()->idle)
        ack_done(frame->tag);
    else
        keeper_link_order(frame);
}

/* How each order is obeyed. `later` is set if the handler calls ack_done itself. */
static const struct {
    void (*obey)(struct frame *frame);
    bool later;
} orders[MSG_COUNT] = {
    [MSG_WORLD] = {add_world, false},
    [MSG_CANCEL] = {cancel, true},
    [MSG_SIGNAL] = {keeper_link_order, true},
    [MSG_SUSPEND] = {keeper_link_order, true},
    [MSG_END] = {end, true},
    [MSG_STDIN] = {rank_stdin_write, true},
    [MSG_WINDOW] = {rank_stdin_resize, false},
    [MSG_STAGE] = {stage, true},
    [MSG_MOUNT] = {keeper_link_order, true},
    [MSG_SHARE_REPLY] = {share_link_reply, false},
    [MSG_DEAD] = {pmi_sockets_dead, false},
    [MSG_SPAWNED] = {pmi_sockets_spawned, false},
    [MSG_PS] = {ps_processes, false},
    [MSG_MISSING_RANKS] = {ps_missing_ranks, false},
    [MSG_STACKS] = {stacks_take, true},
    [MSG_CHECK] = {check_node, true},
    [MSG_DIAGNOSE] = {diagnosis_take, true},
    [MSG_SURVEY] = {survey_answer, false},
    [MSG_SILENCE] = {ps_silence, false},
    [MSG_CLEAN] = {clean_node, true},
    [MSG_FETCH_REPLY] = {keeper_link_fetch_reply, false},
};

static void deliver(struct frame frame)
{
    if (!orders[frame.type].obey || !tree_pass_down(&frame))
        return;
    orders[frame.type].obey(&frame);
    if (!orders[frame.type].later)
        ack_done(frame.tag);
}

static void deliver_suspension(uint32_t node, uint32_t tag)
{
    char wanted = (char)(agent.suspended || agent.held);
    deliver((struct frame){MSG_SUSPEND, node, tag, reader_of(&wanted, 1)});
}

void agent_receive(const struct frame *frame)
{
    struct reader body = frame->body;
    if (frame->type == MSG_CREDIT) {
        output_credit(frame->tag);
    } else if (frame->type == MSG_PMI) {
        pmi_sockets_from_parent(body);
    } else if (frame->type == MSG_SUSPEND) {
        agent.suspended = get_u8(&body);
        output_suspend(agent.suspended);
        deliver_suspension(frame->node, frame->tag);
    } else {
        deliver(*frame);
    }
}

void agent_hold(bool held)
{
    if (held == agent.held)
        return;
    agent.held = held;
    deliver_suspension(ALL_NODES, 0);
}

void agent_abandon(void)
{
    /* A handler must not run beside a second copy. Suspended ranks may be held for a node above us. */
    bool may_have_restarted = agent_self()->job->settings.on_failure == FAILURE_RESTART &&
                              (agent.suspended || agent.held || !lease_holds());
    struct buffer body = {0};
    put_end_order(&body, (struct end_order){may_have_restarted ? SIGKILL : SIGTERM, .cut_off = true});
    output_credit_without_end();
    deliver((struct frame){MSG_FETCH_REPLY, ALL_NODES, 0, reader_of(&(char){FETCH_KEEP}, 1)});
    deliver((struct frame){MSG_END, ALL_NODES, 0, reader_of(body.data, body.size)});
    buffer_free(&body);
}

/* Passes on a report from a child. */
static void relay(const struct frame *frame)
{
    struct reader body = frame->body;
    if (frame->type == MSG_PMI)
        pmi_sockets_from_child(body);
    else
        agent_self()->up(frame);
    if (frame->type == MSG_EXIT && get_rank_exit(&body).kind != EXIT_ABORT)
        pmi_sockets_gone(frame->tag);
}

static void handle_signal(int number, bool by_kernel)
{
    (void)by_kernel;
    if (signal_asks_to_end(number))
        agent_self()->on_signal(number);
    int status;
    for (pid_t pid; number == SIGCHLD && (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (!keeper_link_reaped(pid, status))
            login_reaped(pid, status);
}

void agent_start(const struct agent *self)
{
    agent_self_set(self, review);
    scratch_choose(self->job);
    credit_start();
    tree_start(relay, pmi_sockets_rerouted);
    proc_rename("mpilite-agent");
    umask(077);
    sigset_t all = signals_take_all();
    keeper_link_start(&(struct keeper_hooks){ranks_started, ranks_ended, ranks_cancel_all});
    /* After the fork, because the keeper must see the login's own limit. */
    file_raise_limit();
    loop_signals(&all, handle_signal);
    pmi_sockets_start();
}
