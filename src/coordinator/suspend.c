#include "coordinator/suspend.h"

uint64_t suspend_time_left(const struct machine *machine)
{
    if (machine->timeout_at == NEVER)
        return machine->time_left;
    return machine->timeout_at - LESSER(machine->timeout_at, machine->now);
}

void suspend_clock_has_run_out(struct machine *machine)
{
    machine->timeout_at = NEVER;
    machine->time_left = 0;
}

static bool stands_still(const struct machine *machine)
{
    return machine->suspended || machine->paused;
}

static void set_clock(struct machine *machine)
{
    machine->time_left = suspend_time_left(machine);
    machine->timeout_at =
        machine->plan->timeout && !stands_still(machine) ? machine->now + machine->time_left : NEVER;
}

static struct buffer suspension_body(const struct machine *machine)
{
    struct buffer body = {0};
    put_u8(&body, stands_still(machine));
    return body;
}

static void log_suspended(struct machine *machine, const struct answers *answers)
{
    (void)answers;
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_SUSPEND});
}

static void log_resumed(struct machine *machine, const struct answers *answers)
{
    (void)answers;
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_RESUME});
}

/* The ranks of a job that is ending are not stopped, but a restart begins suspended. */
static void set_suspended(struct machine *machine, bool suspended)
{
    if (suspended == machine->suspended)
        return;
    machine->suspended = suspended;
    set_clock(machine);
    if (is_ending(machine))
        return;
    struct buffer body = suspension_body(machine);
    order(machine, MSG_SUSPEND, ALL_NODES, &body, suspended ? log_suspended : log_resumed);
}

void suspend_pause(struct machine *machine, bool paused, order_follow_up *then)
{
    machine->paused = paused;
    set_clock(machine);
    if (is_ending(machine))
        return;
    struct buffer body = suspension_body(machine);
    order(machine, MSG_SUSPEND, ALL_NODES, &body, then);
}

void suspend_start(struct machine *machine)
{
    machine->time_left = machine->attempt->time_left;
    set_clock(machine);
    set_suspended(machine, machine->attempt->suspended);
}

void suspend_replay(struct machine *machine, uint32_t node)
{
    if (!stands_still(machine))
        return;
    struct buffer body = suspension_body(machine);
    order(machine, MSG_SUSPEND, node, &body, NULL);
}

void suspend_command(struct machine *machine, const struct event *event)
{
    if (event->kind == EVENT_RESUME)
        emit(machine, (struct effect){.kind = EFFECT_WAKE_FRONT});
    set_suspended(machine, event->kind == EVENT_SUSPEND);
    /* The caller gets an order of its own, because an earlier one may still be under way. */
    struct buffer body = suspension_body(machine);
    order_for_client(machine, MSG_SUSPEND, ALL_NODES, &body, event->callback);
}

void suspend_front(struct machine *machine, const struct event *event)
{
    machine->front = event->kind == EVENT_FRONT_STOPPED ? FRONT_STOPPED : FRONT_RUNNING;
    set_suspended(machine, machine->front == FRONT_STOPPED);
}
