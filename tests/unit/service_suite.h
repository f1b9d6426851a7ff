/* What the Check suites of the MPI service share. */
#ifndef TESTS_UNIT_SERVICE_SUITE_H
#define TESTS_UNIT_SERVICE_SUITE_H

#include "tests/unit/service_tree.h"
#include "tests/unit/suite.h"

#define ASK(peer, request, reply) ck_assert_str_eq(peer_ask(peer, request), reply)
#define HEARD(peer, reply) ck_assert_str_eq(peer_heard(peer), reply)
#define TOLD(lines) ck_assert_str_eq(tree_told(), lines)

static inline int run_case(const char *name, TCase *tests)
{
    Suite *suite = suite_create(name);
    tcase_add_checked_fixture(tests, NULL, tree_destroy);
    tcase_set_timeout(tests, 60);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}

#endif
