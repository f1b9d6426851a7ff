/* The pace against a model of a link, and the digest. */
#include "base/digest.h"
#include "common/pace.h"
#include "suite.h"

enum { PIECE = 64 << 10, PIECES = 2000 };

static const struct {
    uint64_t rate, trip, longest_wait; /* bytes in a millisecond; milliseconds */
} links[] = {{125, 1, 2200},    {1250, 2, 220},    {1250, 100, 320},
             {12500, 100, 150}, {25000, 100, 150}, {125000, 1, 10}};

/* The link must be kept busy, and no piece may queue for long. */
START_TEST(fills_a_link_without_a_queue)
{
    static uint64_t acknowledged_at[PIECES];
    struct pace pace = {0};
    uint64_t now = 0, free_at = 0, each = (uint64_t)PIECE * 1000 / links[_i].rate; /* microseconds */
    for (size_t sent = 0, done = 0; done < PIECES; done++) {
        for (; sent < PIECES && pace_allows(&pace); sent++) {
            pace_sent(&pace, PIECE, now / 1000);
            free_at = GREATER(free_at, now) + each;
            acknowledged_at[sent] = free_at + links[_i].trip * 1000;
            ck_assert_uint_le((free_at - now) / 1000, links[_i].longest_wait);
            ck_assert_uint_le((sent - done) * PIECE, PACE_MOST);
        }
        now = acknowledged_at[done];
        pace_acknowledged(&pace, now / 1000);
    }
    ck_assert_uint_le(now, PIECES * each * 11 / 10);
    ck_assert_uint_eq(pace.pieces.size, 0);
    pace_reset(&pace);
}
END_TEST

static uint64_t digest_in_two(const char *bytes, size_t size, size_t first)
{
    struct digest digest = {0};
    digest_add(&digest, bytes, first);
    digest_add(&digest, bytes + first, size - first);
    return digest_end(digest).high;
}

START_TEST(digest_sees_each_bit_and_no_split)
{
    char bytes[45] = {0};
    uint64_t zeros = digest_in_two(bytes, sizeof bytes, 0);
    for (size_t i = 0; i < sizeof bytes; i++)
        ck_assert_uint_ne(digest_in_two(bytes, i, 0), zeros);
    for (size_t bit = 0; bit < 8 * sizeof bytes; bit++) {
        bytes[bit / 8] = (char)(1 << bit % 8);
        uint64_t whole = digest_in_two(bytes, sizeof bytes, 0);
        ck_assert_uint_ne(whole, zeros);
        for (size_t first = 1; first <= sizeof bytes; first++)
            ck_assert_uint_eq(digest_in_two(bytes, sizeof bytes, first), whole);
        bytes[bit / 8] = 0;
    }
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("pace");
    TCase *tests = tcase_create("all");
    suite_add_tcase(suite, tests);
    tcase_add_loop_test(tests, fills_a_link_without_a_queue, 0, COUNT(links));
    tcase_add_test(tests, digest_sees_each_bit_and_no_split);
    return run_suite(suite);
}
