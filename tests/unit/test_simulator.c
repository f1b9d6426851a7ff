/*
 * The coordinator's machine under seeded schedules; tests/simulator/sim.h describes them.
 * SIM_SEED=N starts at that seed, and SIM_COUNT=N runs so many.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/simulator/sim.h"
#include "tests/unit/suite.h"

enum { SCHEDULES = 100000 };

static char crash_note[64];

static void name_seed(int number)
{
    // NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): the process is lost anyway
    fputs(crash_note, stderr);
    signal(number, SIG_DFL);
}

static uint32_t number_from(const char *name, uint32_t otherwise)
{
    uint32_t number;
    return getenv(name) && text_number(getenv(name), 1, UINT32_MAX, &number) ? number : otherwise;
}

static char *trace_of(uint32_t seed)
{
    struct buffer text = {0};
    free(simulate(seed, &text));
    return buffer_take(&text);
}

START_TEST(every_schedule_keeps_the_promises)
{
    uint32_t first = number_from("SIM_SEED", 1), count = number_from("SIM_COUNT", SCHEDULES);
    signal(SIGSEGV, name_seed);
    for (uint32_t seed = first; seed - first < count; seed++) {
        snprintf(crash_note, sizeof crash_note, "the simulator crashed at SIM_SEED=%u\n", seed);
        char *failure = simulate(seed, NULL);
        if (failure) {
            fputs(trace_of(seed), stderr);
            ck_abort_msg("SIM_SEED=%u: %s", seed, failure);
        }
    }
    /* Otherwise a change to the model could leave a kind of schedule out without anybody's noticing. */
    for (int sight = 0; sight < SIGHTS && count >= SCHEDULES; sight++)
        ck_assert_msg(sim.sights[sight] >= 100, "only %u schedules reach enum sight %d", sim.sights[sight],
                      sight);
    struct buffer gaps = {0};
    coverage_put_gaps(&gaps);
    ck_assert_msg(count < SCHEDULES || !gaps.size, "no schedule reaches: %s", buffer_text(&gaps));
    buffer_free(&gaps);
}
END_TEST

START_TEST(a_seed_gives_the_same_trace_whatever_ran_before)
{
    enum { SEEDS = 300 };
    char *traces[SEEDS];
    for (uint32_t seed = 0; seed < SEEDS; seed++)
        traces[seed] = trace_of(seed);
    for (uint32_t seed = SEEDS; seed-- > 0;) {
        char *again = trace_of(seed);
        ck_assert_msg(text_equal(again, traces[seed]), "seed %u gives two traces", seed);
        ck_assert(!seed || !text_equal(again, traces[seed - 1]));
        free(again);
        free(traces[seed]);
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("simulator");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 600);
    tcase_add_test(tests, every_schedule_keeps_the_promises);
    tcase_add_test(tests, a_seed_gives_the_same_trace_whatever_ran_before);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
