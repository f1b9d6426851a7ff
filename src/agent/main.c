#include "agent/main.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/ranks/keeper_link.h"
#include "agent/tree/bootstrap.h"
#include "agent/tree/children.h"
#include "agent/tree/setup.h"
#include "base/file.h"
#include "base/net.h"
#include "base/signals.h"
#include "base/spawn.h"

enum { SETUP_TIMEOUT = 120 * 1000, LONGEST_DIAL = 10 * 1000, FLUSH_STEP = 5, FLUSH_TIMEOUT = 2000 };

static struct {
    struct link link;
    struct setup setup;
    bool started, done, alone, frozen;
    struct tcp_dial *dial;
    uint64_t alone_since;
    struct timer tick;
} remote;

/* Exits once the last reports are written. The parent still reads them after it has hung up. */
static void leave(void *context)
{
    struct stream *orders = &remote.link.lanes[LANE_ORDERS];
    stream_flush(orders);
    if (!orders->out.size || loop_now() - remote.alone_since > FLUSH_TIMEOUT)
        _exit(0);
    timer_start(&remote.tick, FLUSH_STEP, leave, context);
}

/*
 * Ends the subtree without the parent. The reason goes up in MSG_LEAVING, in case the parent can still hear
 * it, or will when it thaws.
 */
static void abandon_parent(const char *why)
{
    if (remote.alone)
        return;
    remote.alone = true;
    remote.alone_since = loop_now();
    if (remote.done || !remote.started) {
        leave(NULL);
        return;
    }
    tcp_dial_cancel(remote.dial);
    remote.dial = NULL;
    struct buffer body = {0};
    put_string(&body, why);
    link_post(&remote.link, MSG_LEAVING, agent_self()->node, 0, &body);
    stream_flush(&remote.link.lanes[remote.link.on_tcp ? LANE_TRAFFIC : LANE_ORDERS]);
    link_close(&remote.link);
    agent_abandon();
}

static void lose_parent(void *context, enum lane lane, const char *why)
{
    (void)context;
    abandon_parent(lane == LANE_ORDERS ? "the remote shell ended" : why);
}

static void send_up(const struct frame *frame)
{
    link_send(&remote.link, frame);
    if (frame->type != MSG_DONE)
        return;
    /* We wait for the parent to hang up: closing a socket with unread input throws its output away. */
    remote.done = true;
    tcp_dial_cancel(remote.dial);
    remote.dial = NULL;
    if (remote.alone)
        _exit(STATUS_LOST);
}

static void tick(void *context)
{
    const struct job *job = &remote.setup.job;
    uint32_t timeout = job->settings.node_timeout;
    timer_start(&remote.tick, job_beat(job), tick, context);
    keeper_link_beat();
    link_beat(&remote.link);
    if (remote.alone || link_silence(&remote.link) < timeout)
        return;
    /*
     * A silent head whose kernel still answers is frozen, as by a scheduler, and may come back.
     * Any other parent that is silent for so long has been given up, and we with it.
     */
    remote.frozen =
        remote.setup.under_head && link_reachable(&remote.link, remote.frozen ? timeout : timeout / 2);
    if (remote.frozen)
        agent_hold(true);
    else
        abandon_parent("the agent heard nothing for --node-timeout, and ended its ranks");
}

static void dialled(void *context, int fd, int error)
{
    (void)context;
    remote.dial = NULL;
    struct buffer why = {0};
    put_string(&why, strerror(error));
    if (fd >= 0)
        link_attach(&remote.link, fd, true);
    agent_report(MSG_JOINED, fd >= 0 ? JOINED_WITH_TCP : JOINED_WITHOUT_TCP, &why);
}

static void dial_parent(const struct setup *setup)
{
    struct strings addresses = {0}, connection = {0};
    net_look_up(setup->name, &addresses);
    /* The address that ssh came from is likely to work, unless a jump host or NAT is in between. */
    const char *ssh = getenv("SSH_CONNECTION");
    strings_split(&connection, ssh ? ssh : "", " ");
    if (connection.count && strings_have(&setup->addresses, connection.items[0]))
        strings_add(&addresses, connection.items[0]);
    strings_add_all(&addresses, &setup->addresses);
    remote.dial = tcp_dial_start(&addresses, setup->port, &setup->token,
                                 LESSER(setup->job.settings.start_timeout / 3, LONGEST_DIAL), dialled, NULL);
    strings_free(&connection);
    strings_free(&addresses);
}

static void handle_signal(int number)
{
    char *why = text_format("the agent got SIG%s", signal_name(number));
    abandon_parent(why);
    free(why);
}

static void start(struct frame *frame)
{
    struct setup *setup = &remote.setup;
    *setup = get_setup(&frame->body);
    if (frame->type != MSG_SETUP || frame->body.bad) {
        complain("--agent is for mpilite's own use");
        _exit(STATUS_USAGE);
    }
    remote.started = true;
    agent_start(&(struct agent){&setup->job, frame->node, setup->hosts[0].name, send_up, handle_signal,
                                remote.link.lanes[LANE_ORDERS].out_fd, false});
    agent_report(MSG_JOINED, JOINED_AGENT, NULL);
    if (setup->port)
        dial_parent(setup);
    else
        dialled(NULL, -1, EADDRNOTAVAIL);
    /* Logins get half of --start-timeout, which leaves the other half for the head's own try. */
    tree_add(frame->node + 1, setup->hosts + 1, setup->count - 1, setup->job.settings.fanout,
             setup->job.settings.start_timeout / 2);
    tick(NULL);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    if (!remote.started) {
        start(frame);
        return;
    }
    remote.frozen = false;
    agent_hold(false);
    agent_receive(frame);
}

static void never_set_up(void *context)
{
    (void)context;
    abandon_parent("");
}

int agent_main(int argc, char **argv)
{
    static const char identity[] = IDENTITY "\n", greeting[] = MARK MARK_AGENT IDENTITY "\n";
    if (argc > 2 && text_equal(argv[2], "identity"))
        return file_write(1, identity, strlen(identity)) ? 0 : STATUS_LOST;
    if (argc > 2 && text_equal(argv[2], "sent"))
        bootstrap_adopt(argv[0]);
    int in = fcntl(0, F_DUPFD_CLOEXEC, 3), out = fcntl(1, F_DUPFD_CLOEXEC, 3);
    if (in < 0 || out < 0 || !file_write(out, greeting, strlen(greeting)))
        return STATUS_LOST;
    silence_descriptor(0);
    silence_descriptor(1);
    link_open(&remote.link, in, out, hear, lose_parent, NULL);
    timer_start(&remote.tick, SETUP_TIMEOUT, never_set_up, NULL);
    loop_run();
    return 0;
}
