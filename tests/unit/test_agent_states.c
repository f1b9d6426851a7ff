/* The agent's four tables of states: what holds for every way through them, and the times that they allow. */
#include "agent/parent_state.h"
#include "agent/ranks/keeper_state.h"
#include "agent/tree/login_state.h"
#include "agent/tree/release_state.h"
#include "tests/unit/suite.h"

static const struct job job = {
    .settings = {.grace = 3000, .node_timeout = 15000, .start_timeout = 30000, .fanout = 2}};

/* A state, an event, and the state in which that must end. */
struct step {
    int state, event, end;
};

#define EXPECT_STEPS(next, steps)                                                                            \
    for (size_t i = 0; i < COUNT(steps); i++) {                                                              \
        int state = (int)next((steps)[i].state, (steps)[i].event);                                           \
        ck_assert_msg((state ? state : (steps)[i].state) == (steps)[i].end, "step %zu ends in %d", i,        \
                      state);                                                                                \
    }

START_TEST(the_keeper_only_moves_on_and_its_death_is_never_ignored)
{
    for (enum keeper_state state = KEEPER_RUNNING; state < KEEPER_STATES; state++) {
        bool leaves = state == KEEPER_OVER;
        for (enum keeper_event event = 0; event < KEEPER_EVENTS; event++) {
            enum keeper_state next = keeper_next(state, event);
            ck_assert(next == KEEPER_STAYS || next >= state);
            leaves |= next > state;
        }
        ck_assert(leaves);
        if (keeper_lives(state))
            ck_assert(keeper_next(state, KEEPER_ON_DEATH) >= KEEPER_DEAD &&
                      keeper_next(state, KEEPER_ON_EXIT) >= KEEPER_DEAD);
    }
}
END_TEST

START_TEST(the_agent_finishes_what_a_keeper_leaves)
{
    static const struct step steps[] = {
        {KEEPER_RUNNING, KEEPER_ON_EXIT, KEEPER_DEAD},
        {KEEPER_ENDING, KEEPER_ON_EXIT, KEEPER_DEAD},
        {KEEPER_ENDING, KEEPER_ON_DEATH, KEEPER_DEAD},
        {KEEPER_DEAD, KEEPER_ON_NO_ORPHANS, KEEPER_REPLACED},
        /* After the sweep there are no orphans but those that --keep-orphans spares. */
        {KEEPER_FETCHING, KEEPER_ON_DEATH, KEEPER_REPLACED},
        {KEEPER_REMOVING, KEEPER_ON_DEATH, KEEPER_REPLACED},
        {KEEPER_REMOVING, KEEPER_ON_EXIT, KEEPER_OVER},
        /* A fetch outlasts the first signal, and a refusal before the sweep skips no sweep. */
        {KEEPER_FETCHING, KEEPER_ON_HURRY, KEEPER_FETCHING},
        {KEEPER_ENDING, KEEPER_ON_FETCH_OVER, KEEPER_ENDING},
        {KEEPER_FETCHING, KEEPER_ON_FETCH_OVER, KEEPER_REMOVING},
    };
    EXPECT_STEPS(keeper_next, steps)
    /* A second MSG_END must not put the deadline off, and a signal shortens that of a removal. */
    ck_assert_int_eq(keeper_next(KEEPER_ENDING, KEEPER_ON_END), KEEPER_STAYS);
    ck_assert_int_eq(keeper_next(KEEPER_REMOVING, KEEPER_ON_HURRY), KEEPER_REMOVING);
    ck_assert_int_eq(keeper_next(KEEPER_REPLACED, KEEPER_ON_HURRY), KEEPER_REPLACED);
}
END_TEST

START_TEST(every_wait_for_the_keeper_has_a_limit)
{
    for (enum keeper_state state = KEEPER_RUNNING; state < KEEPER_OVER; state++) {
        struct keeper_limits usual = keeper_limits(state, false, &job.settings);
        struct keeper_limits hurried = keeper_limits(state, true, &job.settings);
        ck_assert(usual.whole || usual.silence);
        ck_assert(!keeper_lives(state) || (usual.step && usual.call >= usual.step));
        ck_assert(hurried.whole <= usual.whole && hurried.call <= usual.call);
    }
    ck_assert_uint_gt(keeper_limits(KEEPER_ENDING, true, &job.settings).whole,
                      job.settings.grace + KILL_TIMEOUT);
    ck_assert_uint_eq(keeper_limits(KEEPER_ENDING, false, &job.settings).call, 5000);
    ck_assert_uint_eq(keeper_limits(KEEPER_ENDING, true, &job.settings).call, 1500);
    ck_assert_uint_eq(keeper_limits(KEEPER_REMOVING, true, &job.settings).whole, 5000);
    ck_assert_uint_eq(keeper_limits(KEEPER_FETCHING, true, &job.settings).whole, 0);
    ck_assert_uint_eq(keeper_limits(KEEPER_FETCHING, true, &job.settings).call, job.settings.start_timeout);
}
END_TEST

START_TEST(an_agent_leaves_only_with_a_clean_subtree)
{
    for (enum parent_state state = PARENT_AWAITED; state < PARENT_STATES; state++) {
        bool clean = state == PARENT_AWAITED || state >= PARENT_TOLD;
        for (enum parent_event event = 0; event < PARENT_EVENTS; event++) {
            enum parent_state next = parent_next(state, event);
            ck_assert(next < PARENT_TOLD || clean || event == PARENT_ON_DONE);
            /* A parent that was given up is never obeyed again. */
            ck_assert(!next || !parent_is_linked(next) || parent_is_linked(state) ||
                      event == PARENT_ON_SETUP);
        }
        if (parent_is_linked(state))
            ck_assert_int_eq(parent_next(state, PARENT_ON_LOSS), clean ? PARENT_LEFT : PARENT_LOST);
    }
}
END_TEST

START_TEST(a_frozen_head_is_waited_for)
{
    static const struct step steps[] = {
        {PARENT_LINKED, PARENT_ON_FREEZE, PARENT_FROZEN},
        {PARENT_FROZEN, PARENT_ON_WORD, PARENT_LINKED},
        {PARENT_FROZEN, PARENT_ON_DONE, PARENT_TOLD_FROZEN},
        {PARENT_TOLD_FROZEN, PARENT_ON_WORD, PARENT_TOLD},
        {PARENT_LINKED, PARENT_ON_CUT_OFF, PARENT_CUT_OFF},
        {PARENT_CUT_OFF, PARENT_ON_WORD, PARENT_CUT_OFF},
        {PARENT_TOLD, PARENT_ON_CUT_OFF, PARENT_TOLD},
        {PARENT_LOST, PARENT_ON_DONE, PARENT_LEFT_ALONE},
    };
    EXPECT_STEPS(parent_next, steps)
    ck_assert_int_eq(parent_judge_silence(14999, 15000, false), PARENT_ON_WORD);
    ck_assert_int_eq(parent_judge_silence(15000, 15000, false), PARENT_ON_LOSS);
    ck_assert_int_eq(parent_judge_silence(15000, 15000, true), PARENT_ON_FREEZE);
    ck_assert_uint_eq(parent_answer_window(PARENT_LINKED, 15000), 7500);
    ck_assert_uint_eq(parent_answer_window(PARENT_FROZEN, 15000), 15000);
    ck_assert_uint_eq(parent_answer_window(PARENT_TOLD_FROZEN, 15000), 15000);
    ck_assert(parent_is_cut_off(PARENT_CUT_OFF) && parent_is_cut_off(PARENT_LOST) &&
              !parent_is_cut_off(PARENT_FROZEN));
}
END_TEST

START_TEST(a_login_can_always_be_ended_and_keeps_its_phase)
{
    for (enum login_state state = LOGIN_CONNECTING; state < LOGIN_STATES; state++) {
        enum login_state dismissed = login_next(state, LOGIN_ON_DISMISSAL),
                         late = login_next(state, LOGIN_ON_TIMEOUT);
        ck_assert(login_is_dismissed(state) ||
                  (login_is_dismissed(dismissed) && login_phase(dismissed) == login_phase(state)));
        ck_assert(login_is_trying(state) ? login_is_dismissed(late) && login_phase(late) == login_phase(state)
                                         : !late);
        for (enum login_event event = 0; event < LOGIN_EVENTS && login_is_dismissed(state); event++)
            ck_assert(!login_next(state, event) || login_is_dismissed(login_next(state, event)));
        /* Whoever may have a script running on the node is given time to tidy up. */
        ck_assert_int_eq(login_least_patience(state) > 0,
                         login_is_dismissed(state) && login_phase(state) == PHASE_AGENT);
    }
}
END_TEST

START_TEST(the_binary_is_sent_only_when_the_script_is_ready)
{
    static const struct step steps[] = {
        {LOGIN_CONNECTING, LOGIN_ON_SHELL, LOGIN_IN_SCRIPT},
        {LOGIN_IN_SCRIPT, LOGIN_ON_NEED, LOGIN_LOADING},
        {LOGIN_LOADING, LOGIN_ON_READY, LOGIN_LOADING},
        {LOGIN_LOADING, LOGIN_ON_LOADED, LOGIN_OFFERED},
        {LOGIN_OFFERED, LOGIN_ON_READY, LOGIN_SENDING},
        {LOGIN_SENDING, LOGIN_ON_GREETING, LOGIN_GREETED},
        {LOGIN_WARM, LOGIN_ON_RETRY, LOGIN_CONNECTING},
        {LOGIN_IN_SCRIPT, LOGIN_ON_KEPT_CONNECTION, LOGIN_IN_SCRIPT},
        {LOGIN_UNWANTED, LOGIN_ON_SHELL, LOGIN_TIDYING},
        {LOGIN_LATE, LOGIN_ON_SHELL, LOGIN_LATE},
    };
    EXPECT_STEPS(login_next, steps)
}
END_TEST

START_TEST(only_a_report_makes_a_lost_child_clean)
{
    for (enum release_state state = RELEASE_HELD; state < RELEASE_STATES; state++)
        for (enum release_event event = 0; event < RELEASE_EVENTS; event++) {
            enum release_state next = release_next(state, event);
            bool may_have_ranks = state == RELEASE_HELD || state >= RELEASE_CLOSED;
            ck_assert_int_eq(next == RELEASE_DONE, may_have_ranks && event == RELEASE_ON_DONE);
            ck_assert(next != RELEASE_HELD && (may_have_ranks || !next));
            ck_assert(state != RELEASE_HELD || !next == (event == RELEASE_ON_BEAT));
        }
    /* Only a child that has said that it is ending gets more time for being alive. */
    ck_assert_int_eq(release_next(RELEASE_ALONE, RELEASE_ON_BEAT), RELEASE_ALONE);
    ck_assert_int_eq(release_next(RELEASE_CLOSED, RELEASE_ON_BEAT), RELEASE_STAYS);
    ck_assert_int_eq(release_next(RELEASE_CLOSED, RELEASE_ON_TCP_END), RELEASE_CLOSED);
    ck_assert_int_eq(release_next(RELEASE_SILENT, RELEASE_ON_LEAVING), RELEASE_ALONE);
}
END_TEST

/* A heartbeat is 1 s here. A node needs the grace and 0.5 s, a subtree 1 s, and a frozen agent four beats
 * more. */
static const struct {
    enum release_state state;
    struct release_facts facts;
    struct release_waits waits;
} waits[] = {
    {RELEASE_FAILED, {&job, .count = 1}, {0, 0}},
    {RELEASE_UNWANTED, {&job, .count = 1, .login_age = 500}, {0, 1500}},
    {RELEASE_UNWANTED, {&job, .count = 1, .login_age = 9000}, {0, 250}},
    {RELEASE_UNWANTED, {&job, .count = 1, .login_age = 9000, .greeted = true}, {0, 2000}},
    {RELEASE_DONE, {&job, .count = 5}, {0, 2000}},
    {RELEASE_CLOSED, {&job, .count = 1, .on_tcp = true}, {3500, 22500}},
    {RELEASE_CLOSED, {&job, .count = 1, .silence = 20000}, {7500, 8500}},
    {RELEASE_ALONE, {&job, .count = 3, .on_tcp = true}, {8000, 23000}},
    {RELEASE_SILENT, {&job, .count = 1, .silence = 15000}, {7500, 7500}},
    {RELEASE_SILENT, {&job, .count = 3, .silence = 15000, .on_tcp = true}, {8000, 10000}},
    {RELEASE_UNREACHABLE, {&job, .count = 1, .silence = 15000}, {0, 0}},
    {RELEASE_UNREACHABLE, {&job, .count = 3, .silence = 15000}, {8000, 0}},
};

START_TEST(a_released_child_gets_the_time_that_it_needs)
{
    struct release_waits given = release_waits(waits[_i].state, waits[_i].facts);
    ck_assert_uint_eq(given.subtree, waits[_i].waits.subtree);
    ck_assert_uint_eq(given.shell, waits[_i].waits.shell);
}
END_TEST

START_TEST(each_level_below_a_lost_node_adds_a_lease)
{
    static const uint32_t levels_below[] = {
        [1] = 0, [2] = 1, [3] = 1, [4] = 2, [5] = 2, [6] = 2, [7] = 2, [8] = 3};
    for (uint32_t count = 1; count < COUNT(levels_below); count++)
        ck_assert_uint_eq(job_time_to_lapse(&job, count),
                          job_time_to_end_in_silence(&job, count) + levels_below[count] * job_lease(&job));
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("agent_states");
    TCase *tests = tcase_create("all");
    tcase_add_test(tests, the_keeper_only_moves_on_and_its_death_is_never_ignored);
    tcase_add_test(tests, the_agent_finishes_what_a_keeper_leaves);
    tcase_add_test(tests, every_wait_for_the_keeper_has_a_limit);
    tcase_add_test(tests, an_agent_leaves_only_with_a_clean_subtree);
    tcase_add_test(tests, a_frozen_head_is_waited_for);
    tcase_add_test(tests, a_login_can_always_be_ended_and_keeps_its_phase);
    tcase_add_test(tests, the_binary_is_sent_only_when_the_script_is_ready);
    tcase_add_test(tests, only_a_report_makes_a_lost_child_clean);
    tcase_add_loop_test(tests, a_released_child_gets_the_time_that_it_needs, 0, COUNT(waits));
    tcase_add_test(tests, each_level_below_a_lost_node_adds_a_lease);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
