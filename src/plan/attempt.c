#include "plan/attempt.h"

void put_outcome(struct buffer *buffer, const struct outcome *outcome, const struct plan *plan)
{
    put_u32(buffer, (uint32_t)outcome->status);
    put_u8(buffer, (uint8_t)outcome->signal);
    put_u8(buffer, outcome->next);
    put_u64(buffer, outcome->time_left);
    put_u8(buffer, outcome->suspended);
    for (uint32_t host = 0; host < plan->host_count; host++)
        put_u8(buffer, plan->hosts[host].lost);
}

struct outcome get_outcome(struct reader *reader, struct plan *plan)
{
    struct outcome outcome = {.status = (int)get_u32(reader)};
    outcome.signal = get_u8(reader);
    outcome.next = get_u8(reader);
    outcome.time_left = get_u64(reader);
    outcome.suspended = get_u8(reader);
    for (uint32_t host = 0; host < plan->host_count; host++)
        plan->hosts[host].lost = get_u8(reader);
    return outcome;
}
