/* What the Check suites of the MPI service share. */
#ifndef TESTS_UNIT_SERVICE_SUITE_H
#define TESTS_UNIT_SERVICE_SUITE_H

#include <check.h>

#include "tests/unit/service_tree.h"

#define ASK(peer, request, reply) ck_assert_str_eq(peer_ask(peer, request), reply)
#define HEARD(peer, reply) ck_assert_str_eq(peer_heard(peer), reply)
#define TOLD(lines) ck_assert_str_eq(tree_told(), lines)

/* The same numbers on every platform. */
static inline uint32_t draw(uint32_t *state, uint32_t limit)
{
    *state = *state * 1664525U + 1013904223U;
    return (*state >> 8) % limit;
}

static inline int run_case(const char *name, TCase *tests)
{
    Suite *suite = suite_create(name);
    tcase_add_checked_fixture(tests, NULL, tree_destroy);
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed != 0;
}

#endif
