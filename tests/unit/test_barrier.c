/* The barrier through a tree of services: keys, deaths, changing routes and size. */
#include "tests/unit/service_suite.h"

#define ENTER "cmd=barrier_in\n"
#define PASSED "cmd=barrier_out rc=0\n"
#define BROKEN "cmd=barrier_out rc=1 msg=failed\n"

static struct peer *ranks[10000];

static void start(const struct world *world)
{
    tree_start(world);
    for (uint32_t proc = world->first; proc < tree.proc_count; proc++)
        ranks[proc] = peer_open(CLIENT_PMI, proc);
}

static void begin(const char *layout, bool tolerant)
{
    tree_create(4, 1, tolerant);
    start(tree_layout(layout));
}

static void put(uint32_t proc, int width, uint32_t value)
{
    char *request = text_format("cmd=put key=k%u value=%0*u\n", proc, width, value);
    ASK(ranks[proc], request, "cmd=put_result rc=0\n");
    free(request);
}

static void expect(uint32_t proc, uint32_t owner, int width, uint32_t value)
{
    char *request = text_format("cmd=get key=k%u\n", owner);
    char *reply = text_format("cmd=get_result rc=0 value=%0*u\n", width, value);
    ASK(ranks[proc], request, reply);
    free(request);
    free(reply);
}

START_TEST(ten_thousand_ranks_cost_two_messages_an_edge)
{
    static uint32_t nodes[COUNT(ranks)];
    tree_create(1001, 32, false);
    for (uint32_t i = 0; i < COUNT(ranks); i++)
        nodes[i] = 1 + i / 10;
    start(tree_plan(nodes, COUNT(ranks)));
    for (uint32_t i = 0; i < COUNT(ranks); i++) {
        if (i % 100 == 0)
            put(i, 1, i);
        peer_send(ranks[i], ENTER, strlen(ENTER));
    }
    for (uint32_t i = 0; i < COUNT(ranks); i++) {
        HEARD(ranks[i], PASSED);
        expect(i, i % 100 * 100, 1, i % 100 * 100);
    }
    ck_assert_uint_eq(tree.sent, 2000);
}
END_TEST

START_TEST(many_keys_travel_in_pieces_and_only_once)
{
    begin("33333333333333333331", false);
    for (uint32_t round = 0; round < 2; round++) {
        tree.largest = 0;
        for (uint32_t i = 0; i < 20; i++) {
            if (round == 0)
                put(i, 60000, i);
            peer_send(ranks[i], ENTER, strlen(ENTER));
        }
        ck_assert_uint_lt(tree.largest, round ? 200 : 400000);
        for (uint32_t i = 0; i < 20; i++)
            HEARD(ranks[i], PASSED);
        for (uint32_t i = 0; i < 20; i++)
            expect(19, i, 60000, i);
    }
}
END_TEST

/* In a random tree and order, each rank either enters, or enters and goes, or in the last round just goes. */
START_TEST(random_orders_and_deaths)
{
    for (uint32_t seed = 1; seed <= 500; seed++) {
        uint32_t state = seed, nodes[12], size = 2 + draw(&state, COUNT(nodes) - 1), deserters = 0;
        tree_create(1 + draw(&state, 8), 1 + draw(&state, 3), true);
        for (uint32_t i = 0; i < size; i++)
            nodes[i] = draw(&state, tree.size);
        start(tree_plan(nodes, size));
        for (uint32_t round = 0; round < 3; round++) {
            uint32_t order[COUNT(nodes)] = {0}, survivor = draw(&state, size);
            for (uint32_t i = 0; i < size; i++) {
                uint32_t other = draw(&state, i + 1);
                order[i] = order[other];
                order[other] = i;
            }
            for (uint32_t i = 0; i < size; i++) {
                uint32_t proc = order[i], end = round == 2 && proc != survivor ? draw(&state, 6) : 5;
                ck_assert_msg(!ranks[survivor]->output.size, "seed %u: released early", seed);
                deserters += end == 0;
                if (end != 0) {
                    put(proc, 1, round);
                    peer_send(ranks[proc], ENTER, strlen(ENTER));
                }
                for (uint32_t times = 0; end < 3 && times < 2; times++) {
                    peer_close(ranks[proc]);
                    tree_gone(proc);
                }
            }
            for (uint32_t i = 0; i < size; i++)
                ck_assert_msg(!ranks[i]->client ||
                                  text_equal(peer_heard(ranks[i]), deserters ? BROKEN : PASSED),
                              "seed %u: wrong release", seed);
            for (uint32_t i = 0; i < size && !deserters; i++)
                expect(survivor, i, 1, round);
            ck_assert_int_eq(text_starts(tree_told(), "left_barrier"), deserters > 0);
        }
        tree_destroy();
    }
}
END_TEST

START_TEST(a_deserter_is_reported_once_and_only_if_others_wait)
{
    begin("13", false);
    if (_i == 0)
        tree_gone(1);
    ASK(ranks[0], ENTER, "");
    if (_i == 2)
        tree_gone(0);
    tree_gone(1);
    service_rerouted(service_of(HEAD));
    TOLD(_i == 2 ? "" : "left_barrier 1 on 0\n");
    if (_i != 2)
        HEARD(ranks[0], "");
}
END_TEST

#define INIT "cmd=init pmi_version=1 pmi_subversion=1\n"

/* Rank 0 begins. The bits of _i choose the order, and the node of the rank that does not. */
START_TEST(ending_without_init_fails_once_another_has_begun)
{
    static const char *const layouts[] = {"000", "022", "302", "333"};
    begin(layouts[_i / 2], true);
    start(tree_layout("3"));
    tree_gone(3);
    if (_i % 2)
        tree_gone(1);
    TOLD("");
    peer_ask(ranks[0], INIT);
    tree_gone(1);
    peer_ask(ranks[2], INIT);
    tree_gone(2);
    tree_gone(0);
    const char *told = strstr(tree_told(), "left_barrier");
    ck_assert(told && text_starts(told, "left_barrier 1 on 0\n") && !strstr(told + 1, "left_barrier"));
}
END_TEST

START_TEST(a_failure_breaks_its_world_at_once_and_no_other)
{
    begin("1223", true);
    start(tree_layout("12"));
    ASK(ranks[1], ENTER, "");
    ASK(ranks[4], ENTER, "");
    tree.vertices[3].cut = true;
    tree_failed(3);
    HEARD(ranks[1], BROKEN);
    size_t sent = tree.sent;
    ASK(ranks[2], ENTER, BROKEN);
    ASK(ranks[0], ENTER, BROKEN);
    ck_assert_uint_eq(tree.sent, sent);
    ASK(ranks[5], ENTER, PASSED);
    HEARD(ranks[4], PASSED);
}
END_TEST

START_TEST(news_of_a_failure_may_overtake_a_release)
{
    begin("30", true);
    ASK(ranks[0], ENTER, "");
    tree.held = true;
    ASK(ranks[1], ENTER, PASSED);
    tree_failed(1);
    tree_deliver();
    HEARD(ranks[0], PASSED);
    ASK(ranks[0], ENTER, BROKEN);
}
END_TEST

START_TEST(the_head_takes_over_a_node)
{
    begin("123", false);
    put(0, 1, 7);
    ASK(ranks[0], ENTER, "");
    ASK(ranks[1], ENTER, "");
    tree.vertices[3].parent = HEAD;
    for (uint32_t node = 3; node-- > 0;)
        service_rerouted(service_of(node));
    tree_deliver();
    HEARD(ranks[0], "");
    ASK(ranks[2], ENTER, PASSED);
    HEARD(ranks[0], PASSED);
    HEARD(ranks[1], PASSED);
    expect(2, 0, 1, 7);
}
END_TEST

START_TEST(a_slow_barrier_names_who_lags)
{
    begin("1133", false);
    start(tree_layout("3"));
    ck_assert(!service_waiting(service_of(1)));
    ASK(ranks[0], ENTER, "");
    ck_assert(service_waiting(service_of(1)));
    tree_gone(3);
    tree_tick(0);
    tree_tick(29999);
    ck_assert(service_slow_barrier(service_of(1), 30000).bad);
    tree_tick(30000);
    ck_assert(service_slow_barrier(service_of(3), 30000).bad);
    struct reader barrier = service_slow_barrier(service_of(1), 30000);
    ck_assert(!barrier.bad);
    for (uint32_t proc = 0; proc < 5; proc++) {
        ck_assert_int_eq(service_is_missing(service_of(1), barrier, proc), proc == 1);
        ck_assert_int_eq(service_is_missing(service_of(3), barrier, proc), proc == 2);
    }
    ck_assert(!service_is_missing(service_of(3), reader_of("junk", 4), 2));
}
END_TEST

START_TEST(damaged_messages_release_nobody)
{
    begin("01", false);
    ASK(ranks[0], ENTER, "");
    tree.held = true;
    ASK(ranks[1], ENTER, "");
    ck_assert_uint_eq(tree.letter_count, 1);
    struct buffer whole = tree.letters[0].bytes;
    for (size_t size = 0; size < whole.size; size++) {
        service_from_child(service_of(HEAD), reader_of(whole.data, size));
        whole.data[size] ^= 0x40;
        service_from_child(service_of(HEAD), reader_of(whole.data, whole.size));
        whole.data[size] ^= 0x40;
    }
    HEARD(ranks[0], "");
    tree_deliver();
    HEARD(ranks[0], PASSED);
    HEARD(ranks[1], PASSED);
}
END_TEST

int main(void)
{
    TCase *tests = tcase_create("barrier");
    tcase_add_test(tests, ten_thousand_ranks_cost_two_messages_an_edge);
    tcase_add_test(tests, many_keys_travel_in_pieces_and_only_once);
    tcase_add_test(tests, random_orders_and_deaths);
    tcase_add_loop_test(tests, a_deserter_is_reported_once_and_only_if_others_wait, 0, 3);
    tcase_add_loop_test(tests, ending_without_init_fails_once_another_has_begun, 0, 8);
    tcase_add_test(tests, a_failure_breaks_its_world_at_once_and_no_other);
    tcase_add_test(tests, news_of_a_failure_may_overtake_a_release);
    tcase_add_test(tests, the_head_takes_over_a_node);
    tcase_add_test(tests, a_slow_barrier_names_who_lags);
    tcase_add_test(tests, damaged_messages_release_nobody);
    return run_case("barrier", tests);
}
