#include "coordinator/restart.h"

#include <stdlib.h>

#include "common/hostlist.h"
#include "coordinator/messages.h"
#include "plan/place.h"
#include "plan/queue_fit.h"

/* Milliseconds between two tries of the hosts: a sixth of the wait so far, within these bounds. */
enum { LEAST_PAUSE = 1000, MOST_PAUSE = 15000 };

static bool restarts(const struct machine *machine)
{
    return machine->plan->settings.on_failure == FAILURE_RESTART;
}

/* By default only a restart waits. A first launch that fails has more likely a wrong name in it. */
static uint64_t longest_wait(const struct machine *machine)
{
    return machine->plan->host_wait_given || machine->attempt->job.attempt ? machine->plan->host_wait : 0;
}

static uint64_t waited(const struct machine *machine)
{
    return machine->attempt->waited + machine->now - machine->started_at;
}

bool restart_retries_launch(const struct machine *machine)
{
    return machine->plan->command == COMMAND_RUN &&
           (restarts(machine) || machine->attempt->waited < longest_wait(machine));
}

bool restart_is_waiting(const struct machine *machine)
{
    return machine->attempt->waiting && machine->attempt->waited < longest_wait(machine) &&
           !machine->records.world_count;
}

bool restart_is_due(const struct machine *machine)
{
    const struct records *records = &machine->records;
    if (machine->no_restart)
        return false;
    return records->world_count ? restarts(machine) && machine->attempt->job.attempt < machine->plan->restarts
                                : restart_retries_launch(machine) && records->nodes[HEAD].state == NODE_UP;
}

void restart_unfed(struct machine *machine, const struct event *event)
{
    (void)event;
    machine->stdin_unkept = true;
}

/* Handed over. */
static char *lost_hosts(const struct plan *plan)
{
    struct strings names = {0};
    struct buffer text = {0};
    for (uint32_t i = 0; i < plan->host_count; i++)
        if (plan->hosts[i].lost)
            strings_add(&names, plan->hosts[i].host.name);
    hostlist_fold(&names, &text);
    strings_free(&names);
    return buffer_take(&text);
}

/* Whether ranks of lost hosts would have to go beyond the slots of the others. */
static bool would_crowd(const struct plan *plan)
{
    uint64_t slots[2] = {0};
    for (uint32_t i = 0; i < plan->host_count; i++)
        slots[plan->hosts[i].lost] += plan->hosts[i].slots;
    return slots[true] && slots[false] < plan_size(plan);
}

/* NULL if the job fits the hosts that are not lost. Otherwise a message to free. */
static char *try_placing(struct plan *plan)
{
    char *error = NULL;
    if (plan->queue)
        error = queue_fit_idle(plan);
    else
        free(place_job(plan, &error));
    return error;
}

static enum next_attempt decide_restart(struct machine *machine)
{
    uint32_t number = machine->attempt->job.attempt + 1, most = machine->plan->restarts;
    if (machine->stdin_unkept) {
        say(machine,
            "cannot start again: more than %d MiB have come from the pipe on stdin, and only a file can be "
            "read again beyond that",
            MOST_KEPT_STDIN >> 20);
        return NEXT_NONE;
    }
    if (machine->leases_end > machine->now)
        say(machine, "restarting (%u of %u) in %.0f s, so that lost nodes have time to end their ranks",
            number, most, (double)(machine->leases_end - machine->now) / 1000);
    else
        say(machine, "restarting (%u of %u)", number, most);
    return NEXT_RESTART;
}

/* Hosts have failed before any rank started. */
static enum next_attempt decide_launch(struct machine *machine)
{
    const struct plan *plan = machine->plan;
    char *error = try_placing(machine->records.plan), *hosts = lost_hosts(plan);
    bool told = restart_is_waiting(machine), may_wait = waited(machine) < longest_wait(machine);
    bool needs_them = error || (plan->host_wait_given && would_crowd(plan));
    /* Under another policy no host is left out, and once the time is up a last launch says what is wrong. */
    enum next_attempt next = !restarts(machine) || (needs_them && may_wait) ? NEXT_WAIT
                             : error                                        ? NEXT_NONE
                                                                            : NEXT_REPLACE;
    if (told && !may_wait)
        say(machine, "gave up waiting for %s after %g s (--wait-for-hosts)", hosts, plan->host_wait / 1000.0);
    if (next == NEXT_NONE)
        say(machine, "cannot start again: %s", error);
    else if (!told && next == NEXT_WAIT && may_wait)
        say(machine, "waiting up to %g s for %s (--wait-for-hosts)", plan->host_wait / 1000.0, hosts);
    else if (!told && next == NEXT_REPLACE)
        say(machine, "starting without the hosts that failed");
    free(error);
    free(hosts);
    return next;
}

void restart_decide(struct machine *machine)
{
    bool began = machine->records.world_count;
    machine->next = !restart_is_due(machine) ? NEXT_NONE
                    : began                  ? decide_restart(machine)
                                             : decide_launch(machine);
    if (began && !restart_is_due(machine) && !machine->no_restart && machine->attempt->job.attempt)
        say(machine, "no restart is left (--restarts %u)", machine->plan->restarts);
    uint64_t pause = GREATER(LESSER(waited(machine) / 6, MOST_PAUSE), LEAST_PAUSE);
    uint64_t left = longest_wait(machine) - LESSER(longest_wait(machine), waited(machine));
    machine->next_at =
        GREATER(machine->leases_end, machine->now + (machine->next == NEXT_WAIT ? LESSER(pause, left) : 0));
}

void restart_end_wait(struct machine *machine)
{
    char *hosts = lost_hosts(machine->plan);
    if (machine->attempt->waiting)
        say(machine, "starting after a wait of %.0f s%s%s", (double)waited(machine) / 1000,
            *hosts ? ", without " : "", hosts);
    free(hosts);
}

static void forget_losses(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->host_count; i++)
        plan->hosts[i].lost = false;
}

/* A host that answers but cannot start its ranks would use up every restart, so the next does without it. */
static void leave_out_unfit_hosts(const struct records *records)
{
    bool any = false;
    for (uint32_t node = 1; node < records->node_count; node++)
        any |= records->plan->hosts[records->nodes[node].host].lost = records->nodes[node].unfit;
    char *error = any ? try_placing(records->plan) : NULL;
    if (error)
        forget_losses(records->plan);
    free(error);
}

void restart_hand_over(struct machine *machine, struct outcome *outcome)
{
    outcome->waited = outcome->next == NEXT_RESTART ? 0 : waited(machine);
    if (outcome->next != NEXT_REPLACE)
        forget_losses(machine->records.plan);
    if (outcome->next == NEXT_RESTART)
        leave_out_unfit_hosts(&machine->records);
}
