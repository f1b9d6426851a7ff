#include "coordinator/sets.h"

#include <string.h>

#include "coordinator/messages.h"
#include "coordinator/orders.h"
#include "coordinator/suspend.h"

/* Unless the user has chosen the interval, it is so many times the last pause at least, which then costs 2%.
 */
enum { RUN_PER_PAUSE = 49 };

/* A spawn's files must not be read while a set is moved into place, nor a stall be timed across a pause. */
static bool may_begin(const struct machine *machine)
{
    return machine->phase == JOB_RUNNING && machine->set == SET_IDLE && machine->holds_results &&
           !machine->pending && machine->stall <= STALL_TIMING;
}

uint64_t sets_deadline(const struct machine *machine)
{
    return may_begin(machine) && machine->plan->fetch_interval && !machine->suspended ? machine->set_due
                                                                                      : NEVER;
}

void sets_held(struct machine *machine, const struct event *event)
{
    (void)event;
    if (!machine->holds_results)
        machine->set_due = machine->now + machine->plan->fetch_interval;
    machine->holds_results = true;
}

void sets_asked(struct machine *machine, const struct event *event)
{
    *APPEND(machine->askers, machine->asker_count) = event->callback;
}

static void answer(struct machine *machine, size_t count, const char *problem)
{
    for (size_t i = 0; i < count; i++) {
        struct answers answers = {0};
        if (problem)
            strings_add(&APPEND(answers.items, answers.count)->cells, problem);
        emit(machine, (struct effect){EFFECT_ANSWER, .callback = machine->askers[i], .answers = answers});
    }
    machine->asker_count -= count;
    if (count)
        memmove(machine->askers, machine->askers + count, machine->asker_count * sizeof *machine->askers);
}

static void end_pause(struct machine *machine)
{
    if (!machine->paused)
        return;
    machine->pause = machine->now - machine->paused_at;
    machine->stall_at += machine->pause;
    suspend_pause(machine, false, NULL);
}

void sets_arrived(struct machine *machine, const struct event *event)
{
    (void)event;
    end_pause(machine);
}

void sets_over(struct machine *machine, const struct event *event)
{
    const struct plan *plan = machine->plan;
    uint64_t pause = event->set.last ? 0 : machine->pause;
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_FETCH,
                                  .timeout = (uint32_t)LESSER(pause, UINT32_MAX), .set = event->set});
    if (event->set.last)
        return;
    if (event->set.problem && !is_ending(machine) && !plan->settings.quiet)
        say(machine, "could not fetch the files while the job runs: %s", event->set.problem);
    machine->set = SET_IDLE;
    machine->set_due =
        machine->now + GREATER(plan->fetch_interval, plan->fetch_interval_given ? 0 : RUN_PER_PAUSE * pause);
    answer(machine, machine->served, event->set.problem);
    machine->served = 0;
}

static void take(struct machine *machine, const struct answers *answers)
{
    (void)answers;
    machine->set = is_ending(machine) ? SET_IDLE : SET_TAKING;
    if (machine->set == SET_TAKING)
        emit(machine, (struct effect){.kind = EFFECT_TAKE_SET});
}

void sets_step(struct machine *machine)
{
    if (is_ending(machine))
        end_pause(machine);
    if (machine->set != SET_TAKING && is_ending(machine)) {
        answer(machine, machine->asker_count, "it is ending, and fetches its files by itself");
    } else if (machine->phase == JOB_RUNNING && !machine->holds_results) {
        answer(machine, machine->asker_count,
               "it has no files to fetch; that takes --stage or --ship, without --no-fetch");
    } else if (may_begin(machine) && (machine->asker_count || sets_deadline(machine) <= machine->now)) {
        machine->set = SET_STOPPING;
        machine->served = machine->asker_count;
        machine->paused_at = machine->now;
        suspend_pause(machine, true, take);
    }
}
