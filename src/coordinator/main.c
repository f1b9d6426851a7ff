#include "coordinator/main.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/ranks/output.h"
#include "agent/ranks/pmi_sockets.h"
#include "agent/tree/shell_command.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "common/job_sockets.h"
#include "coordinator/control_server.h"
#include "coordinator/event_log.h"
#include "coordinator/explain.h"
#include "coordinator/messages.h"
#include "coordinator/nodes.h"
#include "coordinator/stdin.h"
#include "coordinator/suspend.h"
#include "coordinator/worlds.h"
#include "plan/place.h"

enum { GATHER_WARNINGS = 200, LEAVE_STEP = 5, LEAVE_SLOW_STEP = 200, LEAVE_PATIENCE = 3000 };

static struct {
    enum { STARTING, RUNNING, ENDING, FENCING, LEAVING } state;
    struct attempt *attempt;
    struct records records;
    struct link front;
    struct outcome outcome;
    bool for_good, stall_told;
    bool by_abort;           /* the first failure was an abort */
    bool by_library;         /* and its code was beyond any status */
    uint32_t last_unstarted; /* one more than the node whose ranks were last said not to start */
    uint64_t left_at;
    struct timer timer;
} job;

bool coordinator_ending(void)
{
    return job.state >= ENDING;
}

const char *coordinator_state(void)
{
    return job.state == FENCING    ? "restarting"
           : job.state >= ENDING   ? "ending"
           : pause_holds()         ? "suspended"
           : job.state == STARTING ? "starting"
                                   : "running";
}

static void end(const char *signal, uint32_t linger, void (*done)(void *, struct answers *), void *context)
{
    struct buffer body = {0};
    put_string(&body, signal);
    put_u32(&body, linger);
    order_and_wait(MSG_END, ALL_NODES, &body, done, context);
    job.state = GREATER(job.state, ENDING);
    worlds_stop();
}

void coordinator_finish(void)
{
    /* Orphans are spared only after a normal end. */
    if (!coordinator_ending())
        end(job.outcome.status && job.attempt->job.settings.keep_orphans ? "TERM" : "", 0, NULL, NULL);
}

void coordinator_review(void)
{
    if (job.records.world_count && !job.records.live && !worlds_busy())
        coordinator_finish();
}

void coordinator_fail(int status, enum failure how)
{
    bool tolerant = job.attempt->job.settings.on_failure == FAILURE_CONTINUE;
    /* After a quick reboot, a peer's MPI library may be the first to find the node gone, and abort. */
    if (!job.outcome.status || (job.by_abort && !job.for_good && status == STATUS_LOST))
        job.outcome.status = status;
    job.for_good |= how == FAIL_FOR_GOOD;
    if (!coordinator_ending() && how > (tolerant ? FAIL_AT_LAUNCH : FAIL_AND_GO_ON))
        end("TERM", how == FAIL_AT_LAUNCH ? GATHER : 0, NULL, NULL);
}

static void conclude(void *context);

void coordinator_kill(int number, int status, void (*done)(void *, struct answers *), void *context)
{
    /* A failure that a restart would have mended is not the last word. */
    bool mended = job.attempt->job.settings.on_failure == FAILURE_RESTART && !job.for_good &&
                  job.attempt->job.attempt < job.attempt->plan->restarts;
    if (!job.outcome.status || mended) {
        job.outcome.status = status;
        job.outcome.signal = status == 128 + number ? number : 0;
    }
    job.for_good = true;
    link_post(&job.front, MSG_FRONT_HURRY, 0, 0, NULL);
    pause_wake_front();
    if (job.state == FENCING)
        timer_start(&job.timer, 0, conclude, NULL);
    end(signal_name(number), 0, done, context);
}

static void time_is_up(void *context)
{
    (void)context;
    if (job.state == LEAVING || (job.state == ENDING && job.for_good))
        return;
    say("the job ran out of its %g s (--timeout)", (double)job.attempt->plan->timeout / 1000);
    coordinator_kill(SIGTERM, STATUS_TIMEOUT, NULL, NULL);
}

static void signalled(int number)
{
    if (!job.for_good)
        say("the agent on %s got SIG%s", job.records.hosts[HEAD].name, signal_name(number));
    coordinator_kill(number, 128 + number, NULL, NULL);
}

void coordinator_launched(void)
{
    job.state = GREATER(job.state, RUNNING);
    feed_start(&job.records, &job.front);
}

void coordinator_bury(uint32_t proc, int status, bool failed)
{
    struct rank_record *member = &job.records.members[proc];
    member->gone = true;
    member->failed = failed;
    member->status = status;
    job.records.live--;
    if (!member->pid)
        worlds_settle();
    if (failed && !coordinator_ending()) {
        struct buffer range = {0};
        put_u32(&range, proc);
        put_u32(&range, 1);
        order_for_good(MSG_DEAD, &range, NULL);
    }
    feed_forget(proc);
    coordinator_review();
}

/* Returns whether it counts as a failure of the job. */
static bool judge(uint32_t proc, const struct rank_exit *exit)
{
    int status = exit_status(exit);
    /* An MPI library aborts when it finds a peer gone, and that news may overtake the peer's own exit. */
    bool cause = job.by_library && !job.for_good && exit->kind == EXIT_CODE && !*exit->text &&
                 status != job.outcome.status;
    if (!status || (coordinator_ending() && !cause) || job.records.members[proc].cancelled)
        return false;
    job.by_abort = !job.outcome.status && exit->kind == EXIT_ABORT;
    job.by_library = job.by_abort && exit->code > UINT8_MAX;
    job.outcome.status = cause ? 0 : job.outcome.status;
    nodes_tell();
    uint32_t node = job.records.members[proc].node;
    bool unstarted = exit->kind == EXIT_UNSTARTED;
    char *text = explain_exit(&job.records, proc, exit);
    bool counts = !unstarted || !worlds_refuse(proc, text);
    if (counts && (!unstarted || job.last_unstarted != node + 1))
        say("%s", text);
    free(text);
    job.last_unstarted = unstarted ? node + 1 : job.last_unstarted;
    /* Starting again would not bring a missing program. */
    bool hopeless = unstarted && job.attempt->job.settings.on_failure == FAILURE_RESTART;
    if (counts)
        coordinator_fail(status, hopeless                   ? FAIL_FOR_GOOD
                                 : exit->kind == EXIT_ABORT ? FAIL_AND_END
                                                            : FAIL_BY_POLICY);
    return counts;
}

static void hear_of_rank(const struct frame *frame)
{
    struct reader body = frame->body;
    uint32_t proc = frame->tag;
    struct rank_record *member = proc < job.records.member_count ? &job.records.members[proc] : NULL;
    if (!member || member->gone || member->node != frame->node)
        return;
    if (frame->type == MSG_STARTED) {
        member->pid = (pid_t)get_u32(&body);
        event_log_rank(&job.records, proc);
        worlds_settle();
        return;
    }
    struct rank_exit exit = get_rank_exit(&body);
    bool failed = judge(proc, &exit);
    if (exit.kind != EXIT_ABORT)
        coordinator_bury(proc, exit_status(&exit), failed);
    event_log_exit(&job.records, proc, &exit);
}

static bool left_barrier(uint32_t proc)
{
    struct rank_record *member = &job.records.members[proc];
    if (coordinator_ending() || member->cancelled)
        return false;
    if (!member->failed) {
        struct buffer name = {0};
        records_put_member(&job.records, proc, &name);
        say("%s exited while other ranks wait for it in MPI_Init or another barrier", buffer_text(&name));
        buffer_free(&name);
        member->failed = true;
        coordinator_fail(1, FAIL_BY_POLICY);
    }
    return !coordinator_ending();
}

static void name_laggards(void *context, struct answers *answers)
{
    (void)context;
    /* Nobody may be missing any more. */
    if (!answers->count || coordinator_ending())
        return;
    char *text = explain_laggards(&job.records, answers);
    say("%s", text);
    free(text);
}

static void hear_of_stall(const struct frame *frame)
{
    if (job.stall_told || coordinator_ending() || job.attempt->job.settings.quiet)
        return;
    job.stall_told = true;
    struct buffer barrier = {0};
    put_raw(&barrier, frame->body.data, frame->body.size);
    order_and_wait(MSG_MISSING_RANKS, ALL_NODES, &barrier, name_laggards, NULL);
}

static void hear_note(const struct frame *frame)
{
    struct reader body = frame->body;
    const char *text = get_string(&body);
    if (frame->tag != NOTE_WARNING)
        say("%s: %s", job.records.hosts[frame->node].name, text);
    else if (!job.attempt->job.settings.quiet)
        say_together(frame->node, text, text, GATHER_WARNINGS);
    if (frame->tag == NOTE_ERROR) {
        job.outcome = (struct outcome){.status = STATUS_LOST};
        control_server_note_survivor();
        job.for_good = true;
    }
}

static void leave(void *context)
{
    /* The front may be stopped, and is waited for. Readers of events and answers are not, for long. */
    stream_flush(&job.front.lanes[LANE_ORDERS]);
    bool others =
        (event_log_written() && control_server_written()) || loop_now() - job.left_at > LEAVE_PATIENCE;
    if (others && !job.front.lanes[LANE_ORDERS].out.size)
        _exit(0);
    timer_start(&job.timer, others ? LEAVE_SLOW_STEP : LEAVE_STEP, leave, context);
}

static void say_statuses(void)
{
    struct buffer list = {0};
    for (uint32_t proc = 0; proc < job.records.member_count; proc++)
        put_format(&list, job.records.members[proc].gone ? " %d" : " -", job.records.members[proc].status);
    say("exit statuses by rank:%s", buffer_text(&list));
    buffer_free(&list);
}

static void conclude(void *context)
{
    const struct plan *plan = job.attempt->plan;
    struct outcome *outcome = &job.outcome;
    outcome->next = job.for_good ? NEXT_NONE : outcome->next;
    /* A stopped front cannot start the next attempt, and somebody must be here to learn that it goes on. */
    if (outcome->next != NEXT_NONE && pause_front_is_stopped()) {
        timer_start(&job.timer, LEAVE_SLOW_STEP, conclude, context);
        return;
    }
    job.state = LEAVING;
    control_server_close();
    if (outcome->next == NEXT_NONE) {
        event_log_end(outcome->status);
        job_sockets_withdraw(&job.attempt->control);
    } else {
        event_log_restart(job.attempt->job.attempt + (outcome->next == NEXT_RESTART), outcome->status);
    }
    struct buffer body = {0};
    put_u32(&body, (uint32_t)outcome->status);
    put_u8(&body, (uint8_t)outcome->signal);
    put_u8(&body, outcome->next);
    put_u64(&body, pause_time_left());
    put_u8(&body, pause_holds());
    for (uint32_t host = 0; host < plan->host_count; host++)
        if (plan->hosts[host].lost)
            put_u32(&body, host);
    link_post(&job.front, MSG_FRONT_OUTCOME, 0, 0, &body);
    job.left_at = loop_now();
    leave(context);
}

static void decide_on_restart(void)
{
    const struct plan *plan = job.attempt->plan;
    uint32_t attempt = job.attempt->job.attempt;
    bool began = job.records.world_count > 0, head_failed = job.records.nodes[HEAD].state == NODE_LOST;
    if (plan->command != COMMAND_RUN || plan->settings.on_failure != FAILURE_RESTART || !job.outcome.status ||
        job.for_good || (began ? attempt >= plan->restarts : head_failed))
        return;
    char *error = NULL;
    free(place_job(plan, &error));
    if (error)
        say("cannot start again: %s", error);
    else if (!began)
        say("starting without the hosts that failed");
    else if (nodes_fence())
        say("restarting (%u of %u) in %.0f s, so that lost nodes have time to end their ranks", attempt + 1,
            plan->restarts, (double)nodes_fence() / 1000);
    else
        say("restarting (%u of %u)", attempt + 1, plan->restarts);
    job.outcome.next = error ? NEXT_NONE : began ? NEXT_RESTART : NEXT_REPLACE;
    free(error);
}

/* Every node that can be reached is swept and drained. */
static void all_done(void)
{
    voice_flush();
    nodes_tell();
    if (job.attempt->plan->show_exit_codes)
        say_statuses();
    decide_on_restart();
    job.state = job.outcome.next ? FENCING : LEAVING;
    timer_start(&job.timer, job.outcome.next ? nodes_fence() : 0, conclude, NULL);
}

static void hear_agent(const struct frame *frame)
{
    static void (*const hearers[MSG_COUNT])(const struct frame *) = {
        [MSG_ACK] = orders_hear,      [MSG_ROW] = orders_hear,   [MSG_NOTE] = hear_note,
        [MSG_JOINED] = nodes_joined,  [MSG_LOST] = nodes_lost,   [MSG_SPAWN] = worlds_request,
        [MSG_STARTED] = hear_of_rank, [MSG_EXIT] = hear_of_rank, [MSG_STALLED] = hear_of_stall,
    };
    if (frame->type == MSG_OUTPUT)
        link_send(&job.front, frame);
    else if (frame->type == MSG_DONE)
        all_done();
    else if (hearers[frame->type])
        hearers[frame->type](frame);
}

static void hear_front(void *context, struct frame *frame)
{
    (void)context;
    struct buffer body = {0};
    switch (frame->type) {
    case MSG_CREDIT:
        output_credit(frame->tag);
        break;
    case MSG_STDIN:
    case MSG_WINDOW:
        feed_pass(frame);
        break;
    case MSG_FRONT_STOPPED:
        pause_follow_front(get_u8(&frame->body));
        break;
    case MSG_SIGNAL:
        put_raw(&body, frame->body.data, frame->body.size);
        order(MSG_SIGNAL, ALL_NODES, &body);
        break;
    case MSG_FRONT_END:
        coordinator_kill(signal_number(get_string(&frame->body)), (int)frame->tag, NULL, NULL);
        break;
    default:
        break;
    }
}

static void lose_front(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    link_close(&job.front);
    output_credit_without_end();
    coordinator_kill(SIGTERM, 128 + SIGKILL, NULL, NULL);
}

_Noreturn void coordinator_main(struct attempt *attempt, int front)
{
    /* Out of the user's session and off the user's descriptors, it outlives the front and holds no pipe. */
    setsid();
    loop_reset();
    for (int fd = 0; fd < 3; fd++)
        silence_descriptor(fd);
    job.attempt = attempt;
    struct records *records = &job.records;
    records_create(records, attempt);
    voice_start(&job.front, records);
    event_log_open(attempt);
    event_log_start(records);
    nodes_prepare(records);
    shell_command_keep_warm(attempt->warm_directory, attempt->plan->keep_warm);
    pmi_sockets_judge_with(left_barrier);
    agent_start(&(struct agent){&attempt->job, HEAD, records->hosts[HEAD].name, hear_agent, signalled, front,
                                records->nodes[HEAD].host == NO_HOST});
    link_open(&job.front, front, front, hear_front, lose_front, NULL);
    control_server_open(records);
    pause_start(attempt, time_is_up);
    if (attempt->status)
        coordinator_kill(SIGTERM, attempt->status, NULL, NULL);
    if (!coordinator_ending()) {
        nodes_start();
        voice_show_progress();
    }
    if (attempt->hosts && !coordinator_ending())
        worlds_start(records);
    loop_run();
    _exit(STATUS_LOST);
}
