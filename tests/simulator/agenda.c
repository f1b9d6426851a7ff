/* The simulator's clock, random numbers and trace. Steps that are due together run in the order of their
 * making. */
#include <stdlib.h>
#include <string.h>

#include "tests/simulator/sim.h"

enum { MOST_STEPS = 1024 };

struct sim sim;

static struct {
    uint64_t random;
    struct buffer *trace;
    struct step steps[MOST_STEPS];
    struct slot {
        uint64_t time;
        struct step *step;
    } slots[MOST_STEPS]; /* the first `count` are in use, the latest first; the rest hold the free steps */
    size_t count;
} agenda;

void agenda_reset(uint32_t seed, struct buffer *trace)
{
    agenda.random = seed;
    agenda.trace = trace;
    agenda.count = 0;
    for (size_t i = 0; i < MOST_STEPS && !agenda.slots[MOST_STEPS - 1].step; i++)
        agenda.slots[i].step = &agenda.steps[i];
}

/* A linear congruential generator, so that a seed means the same on every platform. */
uint32_t pick(uint32_t limit)
{
    agenda.random = agenda.random * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(agenda.random >> 33) % limit;
}

bool chance(uint32_t percent)
{
    return pick(100) < percent;
}

uint32_t delay(void)
{
    return pick(chance(80) ? 3 : chance(80) ? 50 : SLOWEST);
}

void at(uint64_t time, struct step step)
{
    require(agenda.count < MOST_STEPS, "the simulator has no room for another step");
    if (sim.failure)
        return;
    size_t place = agenda.count;
    struct step *unused = agenda.slots[agenda.count++].step;
    for (; place && agenda.slots[place - 1].time <= time; place--)
        agenda.slots[place] = agenda.slots[place - 1];
    *unused = step;
    agenda.slots[place] = (struct slot){time, unused};
}

void after(uint64_t milliseconds, void (*run)(struct step *), uint32_t who)
{
    at(sim.now + milliseconds, (struct step){run, .who = who});
}

bool agenda_run_next(uint64_t limit)
{
    if (!agenda.count || agenda.slots[agenda.count - 1].time >= limit)
        return false;
    const struct slot *next = &agenda.slots[--agenda.count];
    struct step step = *next->step;
    sim.now = next->time;
    step.run(&step);
    return true;
}

void trace(const char *format, ...)
{
    if (!agenda.trace)
        return;
    char *text;
    FORMAT_INTO(text, format);
    put_format(agenda.trace, "%9llu  %s\n", (unsigned long long)sim.now, text);
    free(text);
}

void require(bool condition, const char *format, ...)
{
    if (condition || sim.failure)
        return;
    FORMAT_INTO(sim.failure, format);
    trace("FAILED: %s", sim.failure);
}
