#include "coordinator/ending.h"

#include <signal.h>
#include <stdlib.h>

#include "coordinator/messages.h"
#include "coordinator/orders.h"
#include "coordinator/restart.h"
#include "coordinator/stall.h"
#include "coordinator/summary.h"
#include "coordinator/suspend.h"

/* Returns whether the verdict has changed. */
static bool offer_verdict(struct machine *machine, struct verdict verdict)
{
    bool taken = verdict_gives_way(&machine->verdict, verdict.source, restart_is_due(machine));
    if (taken)
        machine->verdict = verdict;
    return taken;
}

/* `signal` is 0 after a normal end. The order may be repeated, as with KILL after a second Ctrl-C. */
static void order_end(struct machine *machine, int signal, uint32_t linger, struct callback callback)
{
    struct buffer body = {0};
    put_end_order(&body, (struct end_order){signal, linger, false});
    order_for_client(machine, MSG_END, ALL_NODES, &body, callback);
    machine->phase = GREATER(machine->phase, JOB_ENDING);
}

void ending_normally(struct machine *machine)
{
    /* --keep-orphans spares the ranks' daemons only if the status is 0. */
    bool kill_orphans = machine->verdict.status && machine->plan->settings.keep_orphans;
    order_end(machine, kill_orphans ? SIGTERM : 0, 0, (struct callback){0});
}

void ending_fail(struct machine *machine, enum verdict_source source, int status, enum severity severity)
{
    bool tolerant = machine->plan->settings.on_failure == FAILURE_CONTINUE;
    offer_verdict(machine, (struct verdict){source, status, 0});
    machine->no_restart |= severity == FAIL_NO_RESTART || source == FROM_SURVIVOR;
    if (!is_ending(machine) && severity > (tolerant ? FAIL_AT_LAUNCH : FAIL_AND_GO_ON))
        order_end(machine, SIGTERM, severity == FAIL_AT_LAUNCH ? LOGIN_LINGER : 0, (struct callback){0});
}

/*
 * Whether the user means to stop a job that is already ending, fetch and all. A hang-up, --timeout and a
 * reader that has gone do not, nor does the echo of a signal that `timeout` sends to the pid and to its
 * group.
 */
static bool is_impatient(const struct machine *machine, const struct event *event)
{
    enum { ECHO = 50 };
    bool asked = !event->unasked && event->signal != SIGHUP;
    return asked && is_ending(machine) &&
           (!machine->ended_by_user || machine->now - machine->signalled_at >= ECHO);
}

void ending_by_user(struct machine *machine, const struct event *event)
{
    int own_signal = event->status == 128 + event->signal ? event->signal : 0;
    bool decides = offer_verdict(machine, (struct verdict){FROM_SIGNAL, event->status, own_signal});
    if (event->text && (decides || !is_ending(machine)))
        say(machine, "%s", event->text);
    if (machine->plan->settings.fetch && (machine->front == FRONT_GONE || is_impatient(machine, event)))
        emit(machine, (struct effect){.kind = EFFECT_STOP_FETCH});
    if (!machine->ended_by_user)
        machine->signalled_at = machine->now;
    machine->ended_by_user = machine->no_restart = true;
    emit(machine, (struct effect){EFFECT_TELL_FRONT, .message = MSG_FRONT_HURRY});
    emit(machine, (struct effect){.kind = EFFECT_WAKE_FRONT});
    order_end(machine, event->signal, 0, event->callback);
}

static void end_timed_out(struct machine *machine, const struct answers *stacks)
{
    if (machine->ended_by_user || machine->phase == JOB_OVER)
        return;
    stall_say_stacks(machine, stacks);
    ending_by_user(machine,
                   &(struct event){EVENT_END, .signal = SIGTERM, .status = STATUS_TIMEOUT, .unasked = true});
}

void ending_timeout(struct machine *machine, const struct event *event)
{
    (void)event;
    if (machine->ended_by_user || machine->timed_out)
        return;
    machine->timed_out = true;
    say(machine, "the job ran out of its %g s (--timeout)", (double)machine->plan->timeout / 1000);
    if (!machine->plan->timeout_stacks || machine->phase != JOB_RUNNING) {
        end_timed_out(machine, &(struct answers){0});
        return;
    }
    /* The status is settled now, whatever the ranks do while their stacks are taken. */
    offer_verdict(machine, (struct verdict){FROM_SIGNAL, STATUS_TIMEOUT, 0});
    machine->no_restart = true;
    order(machine, MSG_STACKS, ALL_NODES, &(struct buffer){0}, end_timed_out);
}

/*
 * The front was killed. The ranks get SIGTERM, and the event log gets the status that the front's parent
 * saw.
 */
void ending_orphaned(struct machine *machine, const struct event *event)
{
    (void)event;
    machine->front = FRONT_GONE;
    ending_by_user(machine, &(struct event){EVENT_END, .signal = SIGTERM, .status = 128 + SIGKILL});
}

void ending_query(struct machine *machine, const struct event *event)
{
    if (event->status)
        ending_fail(machine, FROM_NODE, event->status, FAIL_AND_GO_ON);
    if (!is_ending(machine))
        ending_normally(machine);
}

/* A restart does without a lost node. Any other cause would cost the next attempt its results too. */
void ending_unsaved(struct machine *machine, const struct event *event)
{
    if (machine->front == FRONT_GONE)
        return;
    messages_say_losses(machine);
    say(machine, "%s: %s", machine->records.hosts[event->node].name, event->text);
    bool lost = machine->records.nodes[event->node].state == NODE_LOST;
    ending_fail(machine, FROM_FETCH, STATUS_LOST, lost ? FAIL_AND_END : FAIL_NO_RESTART);
}

static void say_statuses(struct machine *machine)
{
    const struct records *records = &machine->records;
    struct buffer list = {0};
    for (uint32_t proc = 0; proc < records->rank_count; proc++)
        put_format(&list, records->ranks[proc].ended ? " %d" : " -", records->ranks[proc].status);
    say(machine, "exit statuses by rank:%s", buffer_text(&list));
    buffer_free(&list);
}

static void start_draining(struct machine *machine)
{
    machine->phase = JOB_DRAINING;
    machine->no_restart = true;
    uint64_t leases_left = machine->leases_end - LESSER(machine->leases_end, machine->now);
    if (machine->plan->queue)
        emit(machine,
             (struct effect){EFFECT_RELEASE_SLOTS, .timeout = (uint32_t)LESSER(leases_left, UINT32_MAX)});
    emit(machine, (struct effect){EFFECT_TELL_FRONT, .message = MSG_FRONT_DRAIN});
}

void ending_clean(struct machine *machine, const struct event *event)
{
    (void)event;
    messages_say_groups(machine);
    messages_say_losses(machine);
    if (machine->plan->show_exit_codes)
        say_statuses(machine);
    struct buffer summary = {0};
    if (machine->plan->summary)
        summary_put(&summary, &machine->records);
    say_lines(machine, &summary);
    if (machine->verdict.status)
        restart_decide(machine);
    if (machine->next != NEXT_NONE)
        machine->phase = JOB_RESTARTING;
    else
        start_draining(machine);
}

/* Results that stay on a node change the status, so the job must hear of those first. */
void ending_swept(struct machine *machine, const struct event *event)
{
    messages_say_groups(machine);
    messages_say_losses(machine);
    if (machine->plan->settings.fetch)
        emit(machine, (struct effect){.kind = EFFECT_FINISH_FETCH});
    else
        ending_clean(machine, event);
}

void ending_drained(struct machine *machine, const struct event *event)
{
    (void)event;
    machine->front_drained = true;
}

static void leave(struct machine *machine, enum next_attempt next)
{
    struct outcome outcome = {machine->verdict.status,    machine->verdict.signal, next,
                              suspend_time_left(machine), machine->suspended,      0};
    restart_hand_over(machine, &outcome);
    machine->phase = JOB_OVER;
    emit(machine, (struct effect){EFFECT_LOG, .entry = next ? LOG_RESTART : LOG_END, .outcome = outcome});
    emit(machine, (struct effect){EFFECT_EXIT, .outcome = outcome});
}

void ending_step(struct machine *machine)
{
    if (machine->phase == JOB_RESTARTING && machine->no_restart)
        start_draining(machine);
    /* A stopped front cannot fork the next attempt, so this one stays to serve the control socket. */
    if (machine->phase == JOB_RESTARTING && machine->next_at <= machine->now &&
        machine->front == FRONT_RUNNING)
        leave(machine, machine->next);
    /* Once the user has ended the job its status is settled, so a stopped front need not be waited for. */
    bool needless = machine->ended_by_user && machine->front != FRONT_RUNNING;
    if (machine->phase == JOB_DRAINING && (machine->front_drained || needless))
        leave(machine, NEXT_NONE);
}
