#include "coordinator/machine.h"

#include <signal.h>
#include <stdlib.h>

#include "coordinator/ending.h"
#include "coordinator/handlers.h"
#include "coordinator/messages.h"
#include "coordinator/nodes.h"
#include "coordinator/orders.h"
#include "coordinator/restart.h"
#include "coordinator/sets.h"
#include "coordinator/stall.h"
#include "coordinator/stdin.h"
#include "coordinator/suspend.h"
#include "coordinator/worlds.h"
#include "plan/place.h"

/* Draws the consequences of an event. Each step may enable the next, and none scans the job's ranks. */
static void advance(struct machine *machine)
{
    const struct records *records = &machine->records;
    if (!is_ending(machine) && !records->joining)
        nodes_all_joined(machine);
    while (!is_ending(machine) && machine->pending && worlds_step(machine))
        continue;
    if (machine->phase == JOB_STARTING && records->world_count &&
        (!machine->pending || machine->pending->world != records->worlds[0])) {
        machine->phase = JOB_RUNNING;
        stdin_route_open(machine);
    }
    if (machine->phase == JOB_RUNNING && !records->live && !machine->pending)
        ending_normally(machine);
    stall_step(machine);
    sets_step(machine);
    ending_step(machine);
}

static void dispatch(struct machine *machine, const struct event *event)
{
    event_handler *handler = handler_for(event->kind, machine->phase);
    if (handler)
        handler(machine, event);
}

void machine_handle(struct machine *machine, const struct event *event, uint64_t now)
{
    machine->now = now;
    dispatch(machine, event);
    if (machine->timeout_at <= now) {
        suspend_clock_has_run_out(machine);
        dispatch(machine, &(struct event){.kind = EVENT_TIMEOUT});
    }
    advance(machine);
}

uint64_t machine_deadline(const struct machine *machine)
{
    uint64_t messages = LESSER(machine->groups_due, machine->untold_due);
    bool delayed = machine->phase == JOB_RESTARTING && machine->next_at > machine->now;
    uint64_t clocks = LESSER(machine->timeout_at,
                             machine->stall == STALL_TIMING && !machine->paused ? machine->stall_at : NEVER);
    uint64_t sets = sets_deadline(machine);
    return LESSER(LESSER(messages, clocks), delayed ? machine->next_at : sets);
}

void machine_start(struct machine *machine, uint64_t now)
{
    const struct attempt *attempt = machine->attempt;
    machine->now = machine->started_at = now;
    machine->placed_early = attempt->hosts && !place_is_final(attempt->plan, attempt->hosts);
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_START, .count = !machine->placed_early});
    if (attempt->status)
        ending_by_user(machine, &(struct event){EVENT_END, .signal = SIGTERM, .status = attempt->status});
    else
        nodes_start(machine);
    suspend_start(machine);
    if (attempt->hosts)
        worlds_start(machine);
    machine_handle(machine, &(struct event){.kind = EVENT_TICK}, now);
}

struct machine *machine_create(const struct attempt *attempt, const char *own_name,
                               void (*hook)(void *, struct effect *), void *context)
{
    struct machine *machine = mem_new(1, sizeof *machine);
    machine->attempt = attempt;
    machine->plan = attempt->plan;
    machine->emit = hook;
    machine->context = context;
    machine->timeout_at = machine->groups_due = machine->untold_due = NEVER;
    machine->unstarted_node = ALL_NODES;
    records_create(&machine->records, attempt, own_name);
    return machine;
}

void machine_destroy(struct machine *machine)
{
    if (!machine)
        return;
    worlds_free(machine);
    orders_free(machine);
    messages_free(machine);
    records_free(&machine->records);
    free(machine->askers);
    free(machine);
}

void effect_free(struct effect *effect)
{
    buffer_free(&effect->body);
    answers_free(&effect->answers);
}

const struct records *machine_records(const struct machine *machine)
{
    return &machine->records;
}

bool machine_ending(const struct machine *machine)
{
    return is_ending(machine);
}

bool machine_running(const struct machine *machine)
{
    return machine->phase == JOB_RUNNING && !machine->suspended;
}

const char *machine_state_name(const struct machine *machine)
{
    static const char *const names[JOB_PHASES] = {
        [JOB_STARTING] = "starting",     [JOB_RUNNING] = "running", [JOB_ENDING] = "ending",
        [JOB_RESTARTING] = "restarting", [JOB_DRAINING] = "ending", [JOB_OVER] = "ending"};
    if (machine->suspended && !is_ending(machine))
        return "suspended";
    return !machine->no_restart && (machine->next == NEXT_WAIT || restart_is_waiting(machine))
               ? "waiting"
               : names[machine->phase];
}

bool machine_has_failed_rank(const struct machine *machine)
{
    enum verdict_source source = machine->verdict.source;
    return !machine->ended_by_user &&
           (source == FROM_RANK || source == FROM_LIBRARY_ABORT || source == FROM_USER_ABORT);
}

bool machine_has_hung(const struct machine *machine)
{
    return machine->timed_out || machine->verdict.source == FROM_STALL;
}

bool machine_has_survivor(const struct machine *machine)
{
    return machine->verdict.source == FROM_SURVIVOR;
}

bool machine_goes_on_without(const struct machine *machine, uint32_t proc)
{
    return !is_ending(machine) && !machine->records.ranks[proc].cancelled;
}
