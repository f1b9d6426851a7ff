/* Dialling another agent, over loopback. */
#include <unistd.h>

#include "agent/tree/tcp_connect.h"
#include "base/loop.h"
#include "tests/unit/suite.h"

enum { NODE = 3, DEADLINE = 500 };

static struct link_token token;
static struct {
    int admitted, ends, fd;
} heard;

static const struct link_token *find(uint32_t node)
{
    return node == NODE ? &token : NULL;
}

static void admit(uint32_t node, int fd)
{
    ck_assert_uint_eq(node, NODE);
    heard.admitted++;
    close(fd);
}

static void stop(void *context)
{
    (void)context;
    loop_stop();
}

/* The loop goes on past the dial's deadline, which must no longer be due. */
static void take_end(void *context, int fd, int error)
{
    static struct timer timer;
    ck_assert_int_eq(error == 0, fd >= 0);
    if (!heard.ends++)
        timer_start(&timer, DEADLINE + 50, stop, context);
    heard.fd = fd;
}

/* With both secrets right; with a wrong `hello`; with a wrong `reply`; for another node. */
START_TEST(a_dial_ends_once_and_connects_only_with_both_secrets)
{
    struct link_token ours = token = link_token_create(NODE);
    struct tcp_listener *listener = tcp_listener_open(find, admit);
    struct strings addresses = {0};
    strings_add(&addresses, "127.0.0.1");
    if (_i == 1)
        ours.hello[TOKEN_SIZE - 1] = '-';
    if (_i == 2)
        ours.reply[TOKEN_SIZE - 1] = '-';
    ours.node += _i == 3;
    tcp_dial_start(&addresses, tcp_listener_port(listener), &ours, DEADLINE, take_end, NULL);
    loop_run();
    ck_assert_int_eq(heard.ends, 1);
    ck_assert_int_eq(heard.fd >= 0, _i == 0);
    ck_assert_int_eq(heard.admitted, _i == 0 || _i == 2);
    tcp_listener_close(listener);
    strings_free(&addresses);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("tcp");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 30);
    tcase_add_loop_test(tests, a_dial_ends_once_and_connects_only_with_both_secrets, 0, 4);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
