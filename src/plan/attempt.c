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

void put_outcome(struct buffer *buffer, const struct outcome *outcome, const struct plan *plan)
{
    put_u32(buffer, (uint32_t)outcome->status);
    put_u8(buffer, (uint8_t)outcome->signal);
    put_u8(buffer, outcome->next);
    put_u64(buffer, outcome->time_left);
    put_u8(buffer, outcome->suspended);
    put_u64(buffer, outcome->waited);
    for (const struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        put_u8(buffer, host->lost);
        put_u32(buffer, host->hardware.cpus);
        put_u32(buffer, host->hardware.objects);
    }
}

struct outcome get_outcome(struct reader *reader, struct plan *plan)
{
    struct outcome outcome = {.status = (int)get_u32(reader)};
    outcome.signal = get_u8(reader);
    outcome.next = get_u8(reader);
    outcome.time_left = get_u64(reader);
    outcome.suspended = get_u8(reader);
    outcome.waited = get_u64(reader);
    for (struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        host->lost = get_u8(reader);
        host->hardware.cpus = get_u32(reader);
        host->hardware.objects = get_u32(reader);
    }
    return outcome;
}
