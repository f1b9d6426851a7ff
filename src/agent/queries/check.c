#include "agent/queries/check.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/file_query.h"
#include "agent/tree/tcp_connect.h"
#include "base/file.h"
#include "base/helper.h"
#include "base/net.h"
#include "common/environ.h"
#include "common/launch.h"

enum { REACH_TIMEOUT = 3000, PIECE = 256 << 10 };

static struct {
    uint32_t tag;
    struct strings cells;
    struct link_token token;
    struct tcp_listener *listener;
    size_t dialling;
    struct app app;
} check;

static void answer(void)
{
    agent_row(check.tag, NO_PROC, &check.cells);
    ack_done(check.tag);
}

/* Callers name the node that they mean, so another machine at the same address does not count. */
static const struct link_token *find_token(uint32_t node)
{
    return node == check.token.node ? &check.token : NULL;
}

static void admit(uint32_t node, int fd)
{
    (void)node;
    close(fd);
}

static void describe(struct reader *body)
{
    check.token = get_link_token(body);
    check.token.node = agent_self()->node;
    check.listener = tcp_listener_open(find_token, admit);
    struct utsname system;
    cpu_set_t cpus;
    struct strings addresses = net_addresses(agent_self()->job->settings.interface);
    strings_add(&check.cells, VERSION);
    strings_add(&check.cells, uname(&system) == 0 ? system.machine : "");
    strings_add_format(&check.cells, "%d",
                       sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 0);
    strings_add_format(&check.cells, "%llu", (unsigned long long)wall_clock());
    strings_add_format(&check.cells, "%u", tcp_listener_port(check.listener));
    strings_take(&check.cells, strings_join(&addresses, " "));
    strings_free(&addresses);
    answer();
}

static void reached(void *context, int fd, int error)
{
    (void)error;
    if (fd < 0)
        strings_add(&check.cells, context);
    free(context);
    file_close(&fd);
    if (!--check.dialling)
        answer();
}

static void reach(struct reader *body)
{
    while (body->size) {
        struct link_token token = check.token;
        struct strings addresses = {0};
        token.node = get_u32(body);
        uint16_t port = get_u16(body);
        strings_split(&addresses, get_string(body), " ");
        tcp_dial_start(&addresses, port, &token, REACH_TIMEOUT, reached, text_format("%u", token.node));
        check.dialling++;
        strings_free(&addresses);
    }
    if (!check.dialling)
        answer();
}

/* 64-bit FNV-1a. False with errno. */
static bool add_up(const char *path, uint64_t *sum)
{
    helper_waits_for(path);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    uint8_t *piece = mem_resize(NULL, PIECE, 1);
    ssize_t got = -1;
    for (*sum = 0xcbf29ce484222325; file >= 0 && (got = read(file, piece, PIECE)) > 0; helper_waits_for(path))
        for (ssize_t i = 0; i < got; i++)
            *sum = (*sum ^ piece[i]) * 0x100000001b3;
    int error = errno;
    free(piece);
    file_close(&file);
    helper_waits_for(NULL);
    errno = error;
    return got == 0;
}

static void read_program(void)
{
    const struct app *app = &check.app;
    struct strings env = environ_merge(environ, false, &app->env);
    helper_waits_for(app->directory);
    bool entered = chdir(app->directory) == 0;
    char *path = entered ? launch_find_program(app, &env) : NULL;
    uint64_t sum;
    if (path && add_up(path, &sum)) {
        strings_add(&check.cells, "");
        strings_add_format(&check.cells, "%016llx", (unsigned long long)sum);
    } else {
        strings_add_format(&check.cells, "cannot %s %s: %s",
                           path      ? "read"
                           : entered ? "run"
                                     : "enter",
                           entered ? app->argv.items[0] : app->directory, strerror(errno));
        strings_add(&check.cells, "");
    }
    agent_row(check.tag, NO_PROC, &check.cells);
    free(path);
    strings_free(&env);
}

static void program_was_read(const char *stuck_on)
{
    app_free(&check.app);
    if (stuck_on) {
        strings_add_format(&check.cells, "%s does not answer; it is on a file system that hangs", stuck_on);
        strings_add(&check.cells, "");
        agent_row(check.tag, NO_PROC, &check.cells);
    }
    ack_done(check.tag);
}

static void examine_program(struct reader *body)
{
    check.app = get_app(body);
    file_query_start(read_program, program_was_read);
}

void check_node(struct frame *frame)
{
    static void (*const steps[])(struct reader *) = {
        [CHECK_DESCRIBE] = describe, [CHECK_REACH] = reach, [CHECK_PROGRAM] = examine_program};
    uint8_t step = get_u8(&frame->body);
    check.tag = frame->tag;
    if (step < COUNT(steps))
        steps[step](&frame->body);
}
