#include "plan/attempt.h"

struct strings attempt_describe(const struct attempt *attempt, const char *state, uint64_t now,
                                uint32_t ranks, uint32_t nodes)
{
    struct strings cells = {0};
    strings_add(&cells, attempt->job.id);
    strings_add(&cells, attempt->plan->name ? attempt->plan->name : "");
    strings_add(&cells, state);
    strings_add_format(&cells, "%.1f", (double)(GREATER(now, attempt->began) - attempt->began) / 1000);
    strings_add_format(&cells, "%u", ranks);
    strings_add_format(&cells, "%.0u", nodes);
    strings_add_format(&cells, "%d", attempt->front);
    strings_take(&cells, plan_command(attempt->plan));
    strings_add(&cells, attempt->directory ? attempt->directory : "");
    return cells;
}

void attempt_advance(struct attempt *attempt, const struct outcome *outcome)
{
    attempt->job.attempt += outcome->next == NEXT_RESTART;
    attempt->time_left = outcome->time_left;
    attempt->suspended = outcome->suspended;
    attempt->waited = outcome->waited;
    /* Ranks whose node lacks the working directory begin with what they left in its place. */
    attempt->job.staged |= attempt->ledger.size > 0;
    attempt->waiting = outcome->next == NEXT_WAIT || (attempt->waiting && outcome->next == NEXT_REPLACE);
}

struct outcome wire_outcome(struct wire wire, struct outcome outcome, struct plan *plan)
{
    WIRE_NUMBER(wire, outcome.status);
    WIRE_NUMBER(wire, outcome.signal);
    WIRE_CHOICE(wire, outcome.next, NEXT_RESTART);
    WIRE_NUMBER(wire, outcome.time_left);
    WIRE_NUMBER(wire, outcome.suspended);
    WIRE_NUMBER(wire, outcome.waited);
    for (struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        WIRE_NUMBER(wire, host->lost);
        WIRE_NUMBER(wire, host->hardware.cpus);
        WIRE_NUMBER(wire, host->hardware.objects);
    }
    return outcome;
}
