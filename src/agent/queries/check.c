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
#include "agent/tree/tcp_connect.h"
#include "base/file.h"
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
    int file;
    uint64_t sum;
    struct timer timer;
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

/* 64-bit FNV-1a, a piece at a time, so that heartbeats go on. */
static void add_up(void *context)
{
    uint8_t *piece = mem_resize(NULL, PIECE, 1);
    ssize_t got = check.file < 0 ? -1 : read(check.file, piece, PIECE);
    for (ssize_t i = 0; i < got; i++)
        check.sum = (check.sum ^ piece[i]) * 0x100000001b3;
    free(piece);
    if (got > 0) {
        timer_start(&check.timer, 0, add_up, context);
        return;
    }
    file_close(&check.file);
    strings_take(&check.cells,
                 got ? text_format("cannot read the program: %s", strerror(errno)) : text_copy(""));
    strings_add_format(&check.cells, "%016llx", (unsigned long long)check.sum);
    answer();
}

static void examine_program(struct reader *body)
{
    struct app app = get_app(body);
    struct strings env = environ_merge(environ, false, &app.env);
    bool entered = !body->bad && chdir(app.directory) == 0;
    char *path = entered ? launch_find_program(&app, &env) : NULL;
    check.file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (check.file >= 0) {
        check.sum = 0xcbf29ce484222325;
        add_up(NULL);
    } else {
        strings_add_format(&check.cells, "cannot %s %s: %s",
                           path      ? "read"
                           : entered ? "run"
                                     : "enter",
                           entered ? app.argv.items[0] : app.directory, strerror(errno));
        strings_add(&check.cells, "");
        answer();
    }
    free(path);
    strings_free(&env);
    app_free(&app);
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
