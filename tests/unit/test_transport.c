/* What a link accepts on each of its lanes. The far end is played by hand. */
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/core/uplink.h"
#include "agent/tree/backlog.h"
#include "tests/unit/suite.h"
#include "transport.h"

static struct link near;
static int far[2];
static struct buffer heard;
static bool ended;

static void hear(void *context, struct frame *frame)
{
    (void)context;
    put_u8(&heard, (uint8_t)frame->tag);
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    ended = true;
}

static void open_link(void)
{
    int orders[2], traffic[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, orders), 0);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, traffic), 0);
    link_open(&near, orders[0], orders[0], hear, hear_end, NULL);
    link_attach(&near, traffic[0], false);
    far[LANE_ORDERS] = orders[1];
    far[LANE_TRAFFIC] = traffic[1];
}

static void arrive(enum lane lane, struct buffer *bytes)
{
    ck_assert_int_eq(write(far[lane], bytes->data, bytes->size), (ssize_t)bytes->size);
    buffer_free(bytes);
    stream_read(&near.lanes[lane]);
    stream_read(&near.lanes[LANE_TRAFFIC]);
}

static void send_frame(enum lane lane, enum message type, char tag)
{
    struct buffer bytes = {0};
    put_frame(&bytes, &(struct frame){type, 0, (uint32_t)tag, reader_of("body", 4)});
    arrive(lane, &bytes);
}

START_TEST(tcp_carries_only_traffic)
{
    bool traffic = _i == MSG_BEAT || _i == MSG_CREDIT || _i == MSG_DONE || _i == MSG_PMI ||
                   _i == MSG_STARTED || _i == MSG_OUTPUT || _i == MSG_EXIT || _i == MSG_SLOW_BARRIER ||
                   _i == MSG_LEAVING;
    send_frame(LANE_ORDERS, MSG_SWITCH, 0);
    near.output_heard = 'a'; /* as the tag of MSG_DONE must be */
    send_frame(LANE_TRAFFIC, _i, 'a');
    send_frame(LANE_TRAFFIC, MSG_OUTPUT, 'b');
    ck_assert_str_eq(buffer_text(&heard), traffic ? "ab" : "");
    ck_assert(ended != traffic);
}
END_TEST

START_TEST(tcp_does_not_overtake)
{
    send_frame(LANE_TRAFFIC, MSG_OUTPUT, 'b');
    send_frame(LANE_ORDERS, MSG_OUTPUT, 'a');
    send_frame(LANE_ORDERS, MSG_SWITCH, 0);
    ck_assert_str_eq(buffer_text(&heard), "ab");
}
END_TEST

START_TEST(done_on_tcp_counts_only_after_all_output)
{
    send_frame(LANE_ORDERS, MSG_SWITCH, 0);
    send_frame(LANE_ORDERS, MSG_OUTPUT, 'a');
    send_frame(LANE_TRAFFIC, MSG_DONE, 2);
    send_frame(LANE_ORDERS, MSG_EXIT, 'b');
    send_frame(LANE_TRAFFIC, MSG_DONE, 2);
    ck_assert_str_eq(buffer_text(&heard), "ab\2");
}
END_TEST

START_TEST(a_bad_header_is_refused_before_its_body)
{
    static const struct {
        uint32_t size;
        uint8_t type;
        bool bad;
    } headers[] = {{MAX_FRAME, MSG_OUTPUT, false},
                   {MAX_FRAME + 1, MSG_OUTPUT, true},
                   {UINT32_MAX, MSG_OUTPUT, true},
                   {1, MSG_COUNT, true}};
    send_frame(LANE_ORDERS, MSG_SWITCH, 0);
    struct buffer bytes = {0};
    put_u32(&bytes, headers[_i / 2].size);
    put_u8(&bytes, headers[_i / 2].type);
    arrive(_i % 2, &bytes);
    ck_assert(ended == headers[_i / 2].bad);
    ck_assert_uint_eq(heard.size, 0);
}
END_TEST

START_TEST(a_link_that_has_hung_up_hears_until_both_lanes_end)
{
    char byte;
    send_frame(LANE_ORDERS, MSG_SWITCH, 0);
    link_hang_up(&near);
    ck_assert_int_eq(read(far[LANE_ORDERS], &byte, 1), 0);
    ck_assert_int_eq(read(far[LANE_TRAFFIC], &byte, 1), 0);
    close(far[LANE_ORDERS]);
    stream_read(&near.lanes[LANE_ORDERS]);
    send_frame(LANE_TRAFFIC, MSG_LEAVING, 'a');
    ck_assert_str_eq(buffer_text(&heard), "a");
    ck_assert(!link_ended(&near));
    close(far[LANE_TRAFFIC]);
    stream_read(&near.lanes[LANE_TRAFFIC]);
    ck_assert(link_ended(&near));
}
END_TEST

static void expect_backlog(struct backlog *backlog, const char *tags)
{
    struct link link = {0};
    struct buffer *sent = &link.lanes[LANE_ORDERS].out;
    struct frame frame;
    backlog_close(backlog, &link);
    heard.size = 0;
    for (bool bad; frame_take(sent, &frame, &bad);)
        hear(NULL, &frame);
    ck_assert_str_eq(buffer_text(&heard), tags);
    buffer_free(sent);
}

START_TEST(a_late_child_gets_its_orders_as_they_came)
{
    struct backlog first, second;
    backlog_add_for_all(&(struct frame){MSG_DEAD, .tag = '-'});
    backlog_open(&first);
    backlog_add(&first, &(struct frame){MSG_CANCEL, .tag = 'a'});
    backlog_add_for_all(&(struct frame){MSG_DEAD, .tag = 'b'});
    backlog_open(&second);
    backlog_add_for_all(&(struct frame){MSG_DEAD, .tag = 'c'});
    backlog_add(&second, &(struct frame){MSG_CANCEL, .tag = 'd'});
    backlog_add_for_all(&(struct frame){MSG_DEAD, .tag = 'e'});
    expect_backlog(&first, "abce");
    expect_backlog(&first, "");
    expect_backlog(&second, "cde");
}
END_TEST

static const struct {
    struct rank_exit exit;
    const char *order; /* of the frames that go out while the window is full: o for output, x for the exit */
} exits[] = {{{EXIT_CODE, 3, .text = ""}, "oox"},
             {{EXIT_SIGNAL, 11, .text = "SEGV"}, "oox"},
             {{EXIT_CODE, 0, .text = ""}, "ox"},
             {{EXIT_SIGNAL, 15, .text = "TERM", .told = true}, "ox"}};

START_TEST(last_words_of_a_failed_rank_pass_a_full_window)
{
    agent_self_set(&(struct agent){.job = &(struct job){.window = 4}, .node = 1}, NULL);
    uplink_start(&near);
    struct buffer exit = {0}, order = {0};
    put_rank_exit(&exit, &exits[_i].exit);
    for (uint32_t proc = 0; proc < 3; proc++)
        uplink_send(&(struct frame){MSG_OUTPUT, 1, 2 * proc, reader_of("text", 4)});
    uplink_send(&(struct frame){MSG_EXIT, 1, 2, reader_of(exit.data, exit.size)});
    struct frame frame;
    for (bool bad; frame_take(&near.lanes[LANE_ORDERS].out, &frame, &bad);)
        put_u8(&order, frame.type == MSG_OUTPUT ? 'o' : 'x');
    ck_assert_str_eq(buffer_text(&order), exits[_i].order);
    buffer_free(&exit);
    buffer_free(&order);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("transport");
    TCase *tests = tcase_create("all");
    tcase_add_checked_fixture(tests, open_link, NULL);
    tcase_add_loop_test(tests, tcp_carries_only_traffic, 0, MSG_COUNT);
    tcase_add_test(tests, tcp_does_not_overtake);
    tcase_add_test(tests, done_on_tcp_counts_only_after_all_output);
    tcase_add_loop_test(tests, a_bad_header_is_refused_before_its_body, 0, 8);
    tcase_add_test(tests, a_link_that_has_hung_up_hears_until_both_lanes_end);
    tcase_add_test(tests, a_late_child_gets_its_orders_as_they_came);
    tcase_add_loop_test(tests, last_words_of_a_failed_rank_pass_a_full_window, 0, COUNT(exits));
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
