#include "coordinator/stall.h"

#include "common/stacks_show.h"
#include "coordinator/ending.h"
#include "coordinator/messages.h"
#include "coordinator/orders.h"

void stall_say_stacks(struct machine *machine, const struct answers *answers)
{
    struct rows rows = {0};
    struct buffer text = {0};
    for (size_t i = 0; i < answers->count; i++)
        *APPEND(rows.items, rows.count) = records_row(&machine->records, answers->items[i].node,
                                                      answers->items[i].proc, &answers->items[i].cells);
    put_stacks(&text, &rows, false, false);
    rows_free(&rows);
    say_lines(machine, &text);
}

static void end_stalled(struct machine *machine, const struct answers *answers)
{
    if (is_ending(machine))
        return;
    stall_say_stacks(machine, answers);
    ending_fail(machine, FROM_STALL, STATUS_TIMEOUT, FAIL_AND_END);
}

static void note_silence(struct machine *machine, const struct answers *answers)
{
    uint32_t limit = machine->plan->stall_timeout, silence = limit;
    for (size_t i = 0; i < answers->count; i++)
        text_number(cell(&answers->items[i].cells, 0), 0, silence, &silence);
    /* A suspension since the question makes the answer void. */
    if (machine->stall != STALL_ASKED || machine->phase != JOB_RUNNING)
        return;
    machine->stall = silence < limit ? STALL_TIMING : STALL_FOUND;
    machine->stall_at = machine->now + limit - silence;
    if (silence < limit)
        return;
    say(machine, "the job has stalled: no rank has written for %g s (--stall-timeout)", limit / 1000.0);
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_STALL});
    /* The status is settled now, whatever the ranks do while their stacks are taken. */
    ending_fail(machine, FROM_STALL, STATUS_TIMEOUT, FAIL_AND_GO_ON);
    order(machine, MSG_STACKS, ALL_NODES, &(struct buffer){0}, end_stalled);
}

void stall_step(struct machine *machine)
{
    if (machine->stall == STALL_FOUND)
        return;
    if (!machine->plan->stall_timeout || machine->phase != JOB_RUNNING || machine->suspended) {
        machine->stall = STALL_OFF;
    } else if (machine->stall == STALL_OFF) {
        machine->stall = STALL_TIMING;
        /* The end of a pause adds its whole length. */
        machine->stall_at =
            (machine->paused ? machine->paused_at : machine->now) + machine->plan->stall_timeout;
    } else if (machine->stall == STALL_TIMING && !machine->paused && machine->stall_at <= machine->now) {
        machine->stall = STALL_ASKED;
        order(machine, MSG_SILENCE, ALL_NODES, &(struct buffer){0}, note_silence);
    }
}
