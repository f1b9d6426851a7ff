#include "coordinator/main.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/ranks/pmi_sockets.h"
#include "agent/tree/children.h"
#include "agent/tree/shell_command.h"
#include "base/proc.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "common/event_file.h"
#include "common/job_sockets.h"
#include "coordinator/check.h"
#include "coordinator/clean.h"
#include "coordinator/control_server.h"
#include "coordinator/diagnosis.h"
#include "coordinator/driver.h"
#include "coordinator/event_log.h"
#include "coordinator/files_link.h"
#include "coordinator/fingerprints.h"
#include "coordinator/front_link.h"
#include "coordinator/progress.h"

enum { LEAVE_STEP = 5, LEAVE_SLOW_STEP = 200, LEAVE_TIMEOUT = 3000 };

static struct {
    struct attempt *attempt;
    struct effect *deferred;
    size_t deferred_count;
    uint64_t left_at;
    bool closing_log;
    struct timer deferring, leaving;
} coordinator;

/* Ends the event log in place of a front that was killed. Returns whether the log's writer has exited. */
static bool close_log(bool overdue)
{
    if (!coordinator.closing_log) {
        coordinator.closing_log = true;
        event_file_close();
    }
    if (overdue && !event_file_closed())
        kill(coordinator.attempt->events_writer, SIGKILL);
    return event_file_closed();
}

/* The front may be stopped, and is waited for. Callers and the event log get LEAVE_TIMEOUT. */
static void leave(void *context)
{
    bool overdue = loop_now() - coordinator.left_at > LEAVE_TIMEOUT;
    bool served = !coordinator.deferred_count && control_server_written();
    if (!front_link_is_open())
        served &= close_log(overdue);
    if (front_link_flush() && (served || overdue))
        _exit(0);
    timer_start(&coordinator.leaving, overdue ? LEAVE_SLOW_STEP : LEAVE_STEP, leave, context);
}

static void end_attempt(const struct outcome *outcome)
{
    control_server_close();
    if (outcome->next == NEXT_NONE || !front_link_is_open())
        free(job_sockets_remove());
    if (front_link_is_open())
        front_link_send_outcome(outcome);
    coordinator.left_at = loop_now();
    timer_start(&coordinator.leaving, 0, leave, NULL);
}

static void carry_out(struct effect *effect)
{
    static void (*const queries[])(void) = {
        [COMMAND_CLEAN] = clean_begin, [COMMAND_CHECK] = check_begin, [COMMAND_RECOVER] = files_link_recover};
    const struct records *records = driver_records();
    switch (effect->kind) {
    case EFFECT_ORDER:
        if (effect->message == MSG_END) {
            files_stop_sending();
            files_drop_set();
            diagnosis_before_end();
        }
        agent_receive(&(struct frame){effect->message, effect->node, effect->tag,
                                      reader_of(effect->body.data, effect->body.size)});
        break;
    case EFFECT_START_NODES:
        tree_add(effect->node, records->hosts + effect->node, effect->count, effect->fanout, effect->timeout);
        pmi_sockets_rerouted();
        front_link_beat_soon();
        break;
    case EFFECT_SEND_FILES:
        files_note_world(effect->world);
        files_send(effect->node);
        break;
    case EFFECT_BEGIN_QUERY:
        queries[records->plan->command]();
        break;
    case EFFECT_TAKE_SET:
        files_take_set();
        break;
    case EFFECT_STOP_FETCH:
        files_stop_fetch(!front_link_is_open());
        break;
    case EFFECT_FINISH_FETCH:
        files_finish_fetch();
        break;
    case EFFECT_ANSWER:
        effect->callback.done(effect->callback.context, &effect->answers);
        break;
    case EFFECT_SAY:
        front_link_send_text(MSG_FRONT_SAY, effect->text);
        break;
    case EFFECT_TELL_FRONT:
        front_link_send(&(struct frame){effect->message, .tag = effect->tag});
        break;
    case EFFECT_NEW_WORLD:
        if (records->plan->show_map && !effect->world->index)
            front_link_show_map(effect->world);
        front_link_introduce(effect->world);
        files_note_world(records->worlds[0]);
        break;
    case EFFECT_LOG:
        event_log_write(records, effect);
        if (effect->entry == LOG_LOST && records->plan->command == COMMAND_CHECK)
            check_note_failure(effect->node, effect->text);
        break;
    case EFFECT_WAKE_FRONT:
        front_link_wake();
        break;
    case EFFECT_RELEASE_SLOTS:
        queue_release(&coordinator.attempt->queue, effect->timeout);
        break;
    case EFFECT_EXIT:
        end_attempt(&effect->outcome);
        break;
    }
    effect_free(effect);
}

/* Effects that these cause in turn wait for the next round of the loop, so they cannot starve the links. */
static void carry_out_deferred(void *context)
{
    (void)context;
    struct effect *effects = coordinator.deferred;
    size_t count = coordinator.deferred_count;
    coordinator.deferred = NULL;
    coordinator.deferred_count = 0;
    for (size_t i = 0; i < count; i++)
        carry_out(&effects[i]);
    free(effects);
}

/* An effect that can lead to an event is deferred, because neither the machine nor the agent may be
 * re-entered. */
static void take_effect(void *context, struct effect *effect)
{
    if (effect->kind > EFFECT_ANSWER) {
        carry_out(effect);
        return;
    }
    *APPEND(coordinator.deferred, coordinator.deferred_count) = *effect;
    timer_start(&coordinator.deferring, 0, carry_out_deferred, context);
}

/* False for a report that is no event. */
static bool read_report(const struct frame *frame, struct event *event)
{
    struct reader body = frame->body;
    *event = (struct event){.node = frame->node, .proc = frame->tag, .tag = frame->tag, .body = body};
    switch (frame->type) {
    case MSG_JOINED:
        event->kind = EVENT_NODE_JOINED;
        event->joining = frame->tag;
        event->text = get_string(&body);
        return true;
    case MSG_LOST:
        event->kind = EVENT_NODE_LOST;
        event->loss = get_loss(&body);
        event->direct = tree_is_child(frame->node);
        return true;
    case MSG_NOTE:
        event->kind = EVENT_NOTE;
        event->level = frame->tag;
        event->text = get_string(&body);
        return true;
    case MSG_STARTED:
        event->kind = EVENT_RANK_STARTED;
        event->pid = (pid_t)get_u32(&body);
        return true;
    case MSG_EXIT:
        event->exit = get_rank_exit(&body);
        event->kind = event->exit.kind == EXIT_ABORT ? EVENT_RANK_ABORTED : EVENT_RANK_ENDED;
        return true;
    case MSG_SLOW_BARRIER:
        event->kind = EVENT_SLOW_BARRIER;
        return true;
    case MSG_SPAWN:
        event->kind = EVENT_SPAWN;
        return true;
    case MSG_ROW:
        event->kind = EVENT_ROW;
        return true;
    case MSG_ACK:
        event->kind = EVENT_ACK;
        return true;
    case MSG_DONE:
        event->kind = EVENT_TREE_DONE;
        return true;
    default:
        return false;
    }
}

static void hear_agent(const struct frame *frame)
{
    struct event event;
    struct reader body = frame->body;
    if (frame->type == MSG_OUTPUT)
        diagnosis_note_output();
    if (frame->type == MSG_OUTPUT)
        front_link_send(frame);
    else if (frame->type == MSG_STAGED)
        control_server_note_staged(frame->node, get_string(&body));
    else if (frame->type == MSG_FETCH)
        files_hear(frame);
    else if (frame->type == MSG_SHARE)
        files_share(frame);
    else if (read_report(frame, &event))
        driver_handle(&event);
    if (frame->type == MSG_LOST)
        files_review();
    if (frame->type == MSG_LOST || frame->type == MSG_DONE)
        files_stop_sharing(frame->type == MSG_DONE);
}

static void hear_signal(int number)
{
    char *text =
        text_format("the agent on %s got SIG%s", driver_records()->hosts[HEAD].name, signal_name(number));
    driver_handle(&(struct event){EVENT_END, .signal = number, .status = 128 + number, .text = text});
    free(text);
}

static bool left_barrier(uint32_t proc)
{
    driver_handle(&(struct event){EVENT_LEFT_BARRIER, .proc = proc});
    return machine_goes_on_without(driver_machine(), proc);
}

_Noreturn void coordinator_main(struct attempt *attempt, int front)
{
    static char own_name[256];
    /*
     * In a session of its own and without the user's stdio, it can outlive the front and holds no pipe
     * open.
     */
    proc_leave_session();
    loop_reset();
    for (int fd = 0; fd < 3; fd++)
        silence_descriptor(fd);
    coordinator.attempt = attempt;
    gethostname(own_name, sizeof own_name - 1);
    event_file_open(attempt->events, attempt->job.id, &attempt->unsent_events);
    shell_command_keep_warm(attempt->warm_directory, attempt->plan->keep_warm);
    tree_prefer_name(attempt->plan->head_name);
    if (!attempt->status && attempt->plan->command == COMMAND_RUN)
        fingerprints_take(attempt->plan);
    front_link_open(front, attempt);
    driver_start(machine_create(attempt, own_name, take_effect, NULL));
    const struct records *records = driver_records();
    files_link_open();
    pmi_sockets_judge_with(left_barrier);
    agent_start(&(struct agent){&attempt->job, HEAD, records->hosts[HEAD].name, hear_agent, hear_signal,
                                front, records->nodes[HEAD].host == NO_HOST, records->hosts});
    front_link_start_beats();
    control_server_open(attempt);
    progress_start();
    diagnosis_start();
    loop_run();
    _exit(STATUS_LOST);
}
