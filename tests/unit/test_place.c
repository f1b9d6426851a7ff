#include "tests/unit/plan_cases.h"

#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

static const struct plan_case cases[] = {
    {"-hosts a:2,b:3 x", "ranks a a b b b"},
    {"-hosts a:2,b:1 -np 7 x", "ranks a a b a a b a"},
    {"-hosts a,b,a -np 4 x", "ranks a b a a"},
    {"-hosts a:4,b:4 -ppn 1 -np 4 x", "ranks a b a b"},
    {"-hosts a,b,a -ppn 2 x", "ranks a a b b"},
    {"-hosts a:1,b:3 --map-by node -np 7 x", "ranks a b b b a b a"},
    {"-hosts a:2,b:2 -n 3 x : -n 2 y", "ranks a a b b a"},
    {"-hosts a~max_slots=1,b -np 4 x", "ranks a b b b"},
    {"-hosts a~max_slots=1,b -ppn 2 x", "ranks a b b"},
    {"-hosts a~max_slots=2 -np 3 x", "not enough slots for 3 ranks: max_slots forbids more"},
    {"-hosts a:0,b -ppn 2 x", "ranks b b"},
    {"-host a -n 2 x : -host a y : -ppn 2 z", "hosts a:2\nmpilite: warning: -ppn holds for every program*"},
};

/* Hosts are single letters, so a string of them is a set or a placement. */
static const struct {
    const char *words, *lost, *expected;
} losses[] = {
    {"-hosts a:2,b:2,c:2,d:2 -np 6 x", "b", "ranks a a d d c c\n"},
    {"-hosts a:2,b:2,c:2 x", "b", "ranks a a a c c c\n"},
    {"-hosts c:4 -host a,b -n 1 x : -n 2 y", "a", "ranks b c c\n"},
    {"-hosts b,c -host a x : y", "a", "ranks c b\n"},
    {"-host a x : -host b y", "a", "ranks b b\n"},
    {"-hosts a,b --nooversubscribe x", "a",
     "not enough slots for 2 ranks on the hosts that are left: --nooversubscribe forbids more\n"},
    {"-hosts a,b x", "ab", "every host is lost\n"},
};

static struct plan plan_of(const char *words, const char *lost)
{
    struct plan plan;
    struct buffer printed = {0};
    char *command = text_format("mpilite %s", words);
    ck_assert_msg(read_plan(&plan, command, NULL, &printed), "%.200s: %s", words, buffer_text(&printed));
    for (uint32_t i = 0; i < plan.host_count; i++)
        plan.hosts[i].lost = strchr(lost, *plan.hosts[i].host.name);
    buffer_free(&printed);
    free(command);
    return plan;
}

START_TEST(places_case)
{
    check_case(&cases[_i]);
}
END_TEST

START_TEST(passes_over_lost_hosts)
{
    struct plan plan = plan_of(losses[_i].words, losses[_i].lost);
    struct buffer out = {0};
    put_placement(&out, &plan);
    ck_assert_str_eq(buffer_text(&out), losses[_i].expected);
    buffer_free(&out);
    plan_free(&plan);
}
END_TEST

static void check_spawn(const struct plan *plan, const char *wanted, uint32_t count, uint32_t *load,
                        const char *expected)
{
    uint32_t hosts[8];
    char letters[9] = "", *error = place_spawn(plan, wanted, count, 0, load, hosts);
    for (uint32_t i = 0; i < count && !error; i++)
        letters[i] = *plan->hosts[hosts[i]].host.name;
    ck_assert_str_eq(error ? error : letters, expected);
    free(error);
}

START_TEST(spawns_on_free_slots_first)
{
    struct plan plan = plan_of("-hosts a:2,b:2,c~max_slots=2,d -np 1 x", "d");
    uint32_t load[4] = {1};
    check_spawn(&plan, "c", 3, load, "not enough slots for 3 ranks to spawn: max_slots forbids more");
    check_spawn(&plan, "z", 1, load, "host 'z' is not one of the job's hosts");
    check_spawn(&plan, "d", 1, load, "host 'd' is lost");
    check_spawn(&plan, "C,b", 1, load, "c");
    check_spawn(&plan, "", 5, load, "abbca");
    check_spawn(&plan, "", 1, load, "b");
    ck_assert_mem_eq(load, ((uint32_t[]){3, 3, 2, 0}), sizeof load);
    plan_free(&plan);
}
END_TEST

START_TEST(describes_placement)
{
    struct plan plan =
        plan_of("-hosts localhost:2,joe@node~port=22 -wdir /w -n 3 x it's \033 : -wdir /w y", "");
    struct buffer out = {0};
    char *error;
    uint32_t *hosts = place_job(&plan, &error);
    place_show(&plan, hosts, &out, &(struct strings){0});
    ck_assert_str_eq(buffer_text(&out), "RANKS  HOST       VIA               PROGRAM\n"
                                        "0-1    localhost  local             x 'it'\\''s' \\x1b\n"
                                        "2      node       ssh -l joe -p 22  x 'it'\\''s' \\x1b\n"
                                        "3      localhost  local             y\n");
    buffer_free(&out);
    plan.json = true;
    place_show(&plan, hosts, &out, &(struct strings){0});
    ck_assert(text_starts(
        buffer_text(&out),
        "{\"first_rank\":0,\"ranks\":2,\"host\":\"localhost\",\"via\":\"local\",\"app\":0,"
        "\"directory\":\"/w\",\"command\":[\"x\",\"it's\",\"\\u001b\"],\"cpus\":null,\"gpus\":null}\n{"));
    buffer_free(&out);
    free(hosts);
    plan_free(&plan);
}
END_TEST

/* A walk that looked at every full host in every round would take minutes here. */
START_TEST(stays_linear_at_the_limits)
{
    struct plan plan = plan_of("-hosts n[1-65535]~max_slots=1,z -np 262144 x", "");
    for (int round = 0; round < 2; round++) {
        char *error;
        uint32_t *hosts = place_job(&plan, &error);
        ck_assert(hosts && hosts[0] == (round ? 65535 : 0) && hosts[MAX_RANKS - 1] == 65535);
        free(hosts);
        for (uint32_t i = 0; i < 65535; i += 2)
            plan.hosts[i].lost = true;
    }
    plan_free(&plan);
}
END_TEST

enum { HOSTS = 5, LINES = 8, RANKS = 60 };

struct shape {
    uint32_t line_count, host[LINES], slots[LINES], max[HOSTS], size;
    char lost[HOSTS + 1];
    struct buffer words;
};

static uint32_t pick(uint32_t *state, uint32_t count)
{
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 16) % count;
}

static struct shape random_shape(uint32_t seed)
{
    struct shape shape = {.line_count = 1 + pick(&seed, LINES)};
    uint32_t limited = pick(&seed, 1 << HOSTS);
    for (uint32_t i = 0; i < shape.line_count; i++) {
        uint32_t host = shape.host[i] = pick(&seed, HOSTS), slots = shape.slots[i] = 1 + pick(&seed, 4);
        uint32_t max = limited >> host & 1 ? slots + pick(&seed, 4) : 0;
        put_format(&shape.words, "-hosts %c:%u", 'a' + host, slots);
        if (max)
            put_format(&shape.words, "~max_slots=%u", max);
        put_u8(&shape.words, ' ');
        shape.max[host] += max;
    }
    for (uint32_t apps = 1 + pick(&seed, 3), count; apps > 0; apps--, shape.size += count)
        put_format(&shape.words, "-n %u x %s", count = 1 + pick(&seed, RANKS / 3), apps > 1 ? ": " : "");
    for (uint32_t i = pick(&seed, 3); i > 0; i--)
        shape.lost[i - 1] = (char)('a' + pick(&seed, HOSTS));
    return shape;
}

/* The rule as the manual words it. Returns whether all ranks found room. */
static bool place_naively(const struct shape *shape, uint32_t *hosts)
{
    uint32_t load[HOSTS] = {0}, rank = 0;
    for (uint32_t round = 0; round < RANKS; round++)
        for (uint32_t line = 0; line < shape->line_count; line++)
            for (uint32_t slot = 0, host = shape->host[line]; slot < shape->slots[line]; slot++)
                if (rank < shape->size && (!shape->max[host] || load[host] < shape->max[host]))
                    load[hosts[rank++] = host]++;
    return rank == shape->size;
}

static void check_shape(struct shape *shape)
{
    const char *words = buffer_text(&shape->words);
    struct plan plan = plan_of(words, shape->lost);
    uint32_t expected[RANKS], load[HOSTS] = {0}, room = 0;
    for (uint32_t i = 0; i < plan.host_count; i++)
        room += plan.hosts[i].lost ? 0 : plan.hosts[i].max_slots ? plan.hosts[i].max_slots : RANKS;
    char *error;
    uint32_t *hosts = place_job(&plan, &error);
    bool fits = place_naively(shape, expected) && room >= shape->size, crowded = false, spare = false;
    ck_assert_msg(fits == (hosts != NULL), "%s less '%s': %s", words, shape->lost, error ? error : "placed");
    for (uint32_t rank = 0; fits && hosts && rank < shape->size; rank++) {
        const struct plan_host *host = &plan.hosts[hosts[rank]];
        char before = (char)('a' + expected[rank]);
        load[hosts[rank]]++;
        if (host->lost || (!strchr(shape->lost, before) && *host->host.name != before))
            ck_abort_msg("%s less '%s': rank %u is on %s", words, shape->lost, rank, host->host.name);
    }
    for (uint32_t i = 0; i < plan.host_count; i++) {
        ck_assert(!plan.hosts[i].max_slots || load[i] <= plan.hosts[i].max_slots);
        crowded |= load[i] > plan.hosts[i].slots;
        spare |= !plan.hosts[i].lost && load[i] < plan.hosts[i].slots;
    }
    ck_assert_msg(!crowded || !spare, "%s less '%s': a slot is free while a host is crowded", words,
                  shape->lost);
    free(hosts);
    free(error);
    plan_free(&plan);
}

START_TEST(keeps_its_rules_on_random_shapes)
{
    for (uint32_t seed = 1; seed <= 2000; seed++) {
        struct shape shape = random_shape(seed * 2654435761U);
        check_shape(&shape);
        buffer_free(&shape.words);
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("place");
    TCase *tests = sandboxed_case(suite);
    tcase_add_loop_test(tests, places_case, 0, COUNT(cases));
    tcase_add_loop_test(tests, passes_over_lost_hosts, 0, COUNT(losses));
    tcase_add_test(tests, spawns_on_free_slots_first);
    tcase_add_test(tests, describes_placement);
    tcase_add_test(tests, stays_linear_at_the_limits);
    tcase_add_test(tests, keeps_its_rules_on_random_shapes);
    return run_suite(suite);
}
