/* Counts which cells of the machine's tables, and which of its effects, the schedules have reached. */
#include "coordinator/handlers.h"
#include "tests/simulator/sim.h"

static uint32_t cells[EVENT_KINDS][JOB_PHASES], verdicts[VERDICT_SOURCES][VERDICT_SOURCES];
static uint32_t effects[EFFECT_EXIT + 1], entries[LOG_END + 1];

/* The linker puts the wrappers in the place of the machine's calls. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
__typeof__(handler_for) __real_handler_for, __wrap_handler_for;
__typeof__(verdict_gives_way) __real_verdict_gives_way, __wrap_verdict_gives_way;

event_handler *__wrap_handler_for(enum event_kind kind, enum job_phase phase)
{
    event_handler *handler = __real_handler_for(kind, phase);
    cells[kind][phase]++;
    require(handler, "event %d comes in phase %d, where the table says never", kind, phase);
    return handler;
}

bool __wrap_verdict_gives_way(const struct verdict *verdict, enum verdict_source later, bool restart_due)
{
    verdicts[verdict->source][later]++;
    require(verdict_may_follow(verdict->source, later), "verdict %d meets %d, which the table says it cannot",
            verdict->source, later);
    return __real_verdict_gives_way(verdict, later, restart_due);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

void coverage_count(const struct effect *effect)
{
    effects[effect->kind]++;
    entries[effect->entry] += effect->kind == EFFECT_LOG;
}

void coverage_put_gaps(struct buffer *gaps)
{
    for (enum event_kind kind = 0; kind < EVENT_KINDS; kind++)
        for (enum job_phase phase = 0; phase < JOB_PHASES; phase++)
            if (!cells[kind][phase] && __real_handler_for(kind, phase))
                put_format(gaps, "'%s' in phase %d; ", event_names[kind], phase);
    for (enum verdict_source earlier = 0; earlier < VERDICT_SOURCES; earlier++)
        for (enum verdict_source later = 0; later < VERDICT_SOURCES; later++)
            if (!verdicts[earlier][later] && verdict_may_follow(earlier, later))
                put_format(gaps, "verdict %d, then %d; ", earlier, later);
    for (size_t kind = 0; kind < COUNT(effects); kind++)
        if (!effects[kind])
            put_format(gaps, "effect %zu; ", kind);
    for (size_t entry = 0; entry < COUNT(entries); entry++)
        if (!entries[entry])
            put_format(gaps, "log entry %zu; ", entry);
}
