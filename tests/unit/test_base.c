/* The buffer, text made safe, the table, frames, the event loop's order, and a failed spawn. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/spawn.h"
#include "base/table.h"
#include "tests/unit/suite.h"
#include "transport.h"

START_TEST(numbers_are_big_endian_and_reads_stop_at_the_end)
{
    struct buffer buffer = {0};
    put_u16(&buffer, 0x0102);
    put_u32(&buffer, 0x03040506);
    ck_assert_mem_eq(buffer.data, "\1\2\3\4\5\6", 6);
    struct reader reader = reader_of(buffer.data, buffer.size);
    ck_assert_uint_eq(get_u32(&reader), 0x01020304);
    ck_assert_uint_eq(get_u32(&reader), 0);
    ck_assert(reader.bad);
    ck_assert_uint_eq(get_u8(&reader), 0);
    buffer_free(&buffer);
}
END_TEST

START_TEST(a_string_needs_its_nul_and_a_count_needs_its_items)
{
    struct reader unended = reader_of("\0\0\0\2ab", 6), boastful = reader_of("\0\0\0\3abcde", 9);
    ck_assert_str_eq(get_string(&unended), "");
    ck_assert(unended.bad);
    ck_assert_uint_eq(get_count(&boastful, 2), 0);
    ck_assert(boastful.bad);
}
END_TEST

START_TEST(a_busy_queue_keeps_its_order_and_its_size)
{
    struct buffer queue = {0};
    uint32_t next = 0;
    for (uint32_t i = 0; i < 100000; i++) {
        put_u32(&queue, i);
        if (queue.size < 400)
            continue;
        struct reader front = reader_of(queue.data, queue.size);
        if (get_u32(&front) != next++)
            ck_abort_msg("out of order at %u", i);
        buffer_consume(&queue, 4);
    }
    ck_assert_uint_lt(queue.capacity, 1000);
    buffer_free(&queue);
}
END_TEST

static const struct {
    const char *text, *printable, *json;
} texts[] = {
    {"a \"b\" \\", "a \"b\" \\", "\"a \\\"b\\\" \\\\\""},
    {"\033[2J\n", "\\x1b[2J\\x0a", "\"\\u001b[2J\\u000a\""},
    {"\xc3\xa9\xf0\x9f\x99\x82", "\xc3\xa9\xf0\x9f\x99\x82", "\"\xc3\xa9\xf0\x9f\x99\x82\""},
    {"\xc2\x9b", "\\xc2\\x9b", "\"\\u009b\""},
    {"\xff\xc3", "\\xff\\xc3", "\"\\ufffd\\ufffd\""},
    {"\xc0\xaf", "\\xc0\\xaf", "\"\\ufffd\\ufffd\""},
    {"\xed\xa0\x80", "\\xed\\xa0\\x80", "\"\\ufffd\\ufffd\\ufffd\""},
};

START_TEST(text_stays_text)
{
    struct buffer printable = {0}, json = {0};
    put_printable(&printable, texts[_i].text, strlen(texts[_i].text));
    put_json_string(&json, texts[_i].text);
    ck_assert_str_eq(buffer_text(&printable), texts[_i].printable);
    ck_assert_str_eq(buffer_text(&json), texts[_i].json);
    buffer_free(&printable);
    buffer_free(&json);
}
END_TEST

START_TEST(a_number_is_digits_within_its_range)
{
    static const char *const wrong[] = {"",   "-1", "+1",         " 1",
                                        "1x", "0",  "4294967296", "99999999999999999999999"};
    uint32_t value = 0;
    for (size_t i = 0; i < COUNT(wrong); i++)
        ck_assert_msg(!text_number(wrong[i], 1, UINT32_MAX, &value), "took '%s'", wrong[i]);
    ck_assert(text_number("4294967295", 1, UINT32_MAX, &value));
    ck_assert_uint_eq(value, UINT32_MAX);
}
END_TEST

START_TEST(the_table_grows_replaces_and_removes)
{
    struct table table = {0};
    for (uint32_t i = 0; i < 3000; i++) {
        uint32_t key = i % 1000;
        table_set(&table, reader_of(&key, sizeof key), reader_of(&i, sizeof i));
    }
    uint32_t key = 7, value = 2007;
    ck_assert_uint_eq(table.count, 1000);
    ck_assert_mem_eq(table_get(&table, reader_of(&key, sizeof key)).data, &value, sizeof value);
    table_remove(&table, reader_of(&key, sizeof key));
    ck_assert(table_get(&table, reader_of(&key, sizeof key)).bad);
    ck_assert_uint_eq(table.count, 999);
    table_free(&table);
}
END_TEST

START_TEST(a_frame_is_taken_only_when_whole)
{
    static const char wire[] = "\0\0\0\2\1\0\0\0\3\0\0\0\4hi";
    struct buffer queue = {0};
    struct frame frame;
    bool bad;
    for (size_t i = 0; i < sizeof wire - 1; i++) {
        ck_assert(!frame_take(&queue, &frame, &bad) && !bad);
        put_u8(&queue, (uint8_t)wire[i]);
    }
    ck_assert(frame_take(&queue, &frame, &bad));
    ck_assert(frame.type == 1 && frame.node == 3 && frame.tag == 4 && frame.body.size == 2 && !queue.size);
    /* Its length alone condemns it, before any memory is spent on it. */
    put_u32(&queue, MAX_FRAME + 1);
    ck_assert(!frame_take(&queue, &frame, &bad) && bad);
    buffer_free(&queue);
}
END_TEST

static struct timer timers[4];
static char fired[8];

static void fire(void *context)
{
    fired[strlen(fired)] = (char)('0' + ((struct timer *)context - timers));
    if (context == &timers[2])
        timer_stop(&timers[1]);
    if (context == &timers[0])
        loop_stop();
}

START_TEST(timers_fire_soonest_first_and_can_stop_each_other)
{
    static const uint64_t delays[] = {30, 20, 10, 15};
    for (size_t i = 0; i < COUNT(timers); i++)
        timer_start(&timers[i], delays[i], fire, &timers[i]);
    loop_run();
    ck_assert_str_eq(fired, "230");
}
END_TEST

START_TEST(a_program_that_cannot_run_leaves_no_child)
{
    char *none[] = {NULL};
    ck_assert_int_eq(spawn(&(struct spawn){"/", none, none, {-1, -1, -1}, .group = GROUP_SHARED}), -1);
    ck_assert_int_eq(errno, EACCES);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("base");
    TCase *cases = tcase_create("all");
    tcase_add_test(cases, numbers_are_big_endian_and_reads_stop_at_the_end);
    tcase_add_test(cases, a_string_needs_its_nul_and_a_count_needs_its_items);
    tcase_add_test(cases, a_busy_queue_keeps_its_order_and_its_size);
    tcase_add_loop_test(cases, text_stays_text, 0, COUNT(texts));
    tcase_add_test(cases, a_number_is_digits_within_its_range);
    tcase_add_test(cases, the_table_grows_replaces_and_removes);
    tcase_add_test(cases, a_frame_is_taken_only_when_whole);
    tcase_add_test(cases, timers_fire_soonest_first_and_can_stop_each_other);
    tcase_add_test(cases, a_program_that_cannot_run_leaves_no_child);
    suite_add_tcase(suite, cases);
    return run_suite(suite);
}
