#include "agent/main.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/agent.h"
#include "agent/core/lease.h"
#include "agent/core/uplink.h"
#include "agent/parent_state.h"
#include "agent/ranks/keeper_link.h"
#include "agent/ranks/output.h"
#include "agent/tree/bootstrap.h"
#include "agent/tree/children.h"
#include "agent/tree/setup.h"
#include "base/file.h"
#include "base/net.h"
#include "base/signals.h"
#include "base/spawn.h"

enum { SETUP_TIMEOUT = 120 * 1000, LONGEST_DIAL = 10 * 1000, OUTPUT_AFTER_KILL = 1000 };
enum { FLUSH_STEP = 5, FLUSH_TIMEOUT = 2000, LAST_FLUSH_TIMEOUT = 200 };

static struct {
    struct link link;
    struct setup setup;
    enum parent_state state;
    const char *why; /* borrowed while PARENT_ON_LOSS is handled */
    struct tcp_dial *dial;
    int knock;            /* see net_knock; or -1 */
    uint64_t answered_at; /* when the parent's kernel was last known to hear us */
    struct buffer unread; /* frames that came after the lease had run out */
    uint64_t ask_at;      /* no MSG_LEASE is sent before this */
    int status;
    uint64_t leave_by;
    struct timer tick, hurry, giving_up;
} remote = {.state = PARENT_AWAITED, .knock = -1};

static void exit_once_written(void *context)
{
    size_t unsent = 0;
    for (size_t lane = 0; lane < COUNT(remote.link.lanes); lane++) {
        stream_flush(&remote.link.lanes[lane]);
        unsent += remote.link.lanes[lane].out.size;
    }
    if (!unsent || loop_now() > remote.leave_by)
        _exit(remote.status);
    timer_start(&remote.tick, FLUSH_STEP, exit_once_written, context);
}

/* The parent still reads the last reports after it has hung up. */
static void leave(int status, uint32_t timeout)
{
    remote.status = status;
    remote.leave_by = loop_now() + timeout;
    exit_once_written(NULL);
}

static void stop_dialling(void)
{
    tcp_dial_cancel(remote.dial);
    remote.dial = NULL;
}

/*
 * The parent may not hear us, and then waits for the whole subtree only once. So we do not wait out a
 * child on top of that. Without MSG_DONE, and with this status, nobody takes the subtree for clean.
 */
static void give_up_children(void *context)
{
    if (keeper_link_over())
        _exit(EXIT_FAILURE);
    timer_start(&remote.giving_up, FLUSH_STEP, give_up_children, context);
}

/* Every agent below the broken link starts at once, or their waits would add up with the depth. */
static void start_giving_up(void)
{
    if (!timer_running(&remote.giving_up) && tree_children())
        timer_start(&remote.giving_up, job_time_to_end(&remote.setup.job, remote.setup.count),
                    give_up_children, NULL);
}

/*
 * The reason goes up in MSG_LEAVING, then heartbeats, and at last MSG_DONE, in case the parent can still hear
 * us on some lane, or will when it thaws.
 */
static void end_alone(void)
{
    stop_dialling();
    struct buffer body = {0};
    put_string(&body, remote.why);
    link_send_on_all(&remote.link,
                     &(struct frame){MSG_LEAVING, agent_self()->node, 0, reader_of(body.data, body.size)});
    buffer_free(&body);
    agent_abandon();
    start_giving_up();
}

static void await_hang_up(void)
{
    timer_stop(&remote.giving_up);
    stop_dialling();
}

static void leave_cleanly(void)
{
    leave(0, FLUSH_TIMEOUT);
}

static void leave_alone(void)
{
    timer_stop(&remote.giving_up);
    link_send_on_all(&remote.link, &(struct frame){MSG_DONE, .node = agent_self()->node});
    leave(STATUS_LOST, LAST_FLUSH_TIMEOUT);
}

static void handle(enum parent_event event)
{
    static void (*const on_entry[PARENT_STATES])(void) = {
        [PARENT_CUT_OFF] = start_giving_up, [PARENT_LOST] = end_alone,
        [PARENT_TOLD] = await_hang_up,      [PARENT_TOLD_FROZEN] = await_hang_up,
        [PARENT_LEFT] = leave_cleanly,      [PARENT_LEFT_ALONE] = leave_alone,
    };
    enum parent_state state = parent_next(remote.state, event);
    if (state != PARENT_STAYS)
        remote.state = state;
    if (on_entry[state])
        on_entry[state]();
}

static void abandon_parent(const char *why)
{
    remote.why = why;
    handle(PARENT_ON_LOSS);
}

static void lose_parent(void *context, enum lane lane, const char *why)
{
    (void)context;
    abandon_parent(lane == LANE_ORDERS ? "the remote shell ended" : why);
}

static void send_up(const struct frame *frame)
{
    if (parent_is_linked(remote.state))
        uplink_send(frame);
    if (frame->type == MSG_DONE)
        handle(PARENT_ON_DONE);
}

/*
 * Packets from the head do not show that it hears us, and behind a full window our kernel asks it ever more
 * rarely. So while something is unacknowledged, we knock once in each beat.
 */
static void sound_out_head(void)
{
    int fd = remote.link.lanes[LANE_TRAFFIC].in_fd;
    bool acknowledged = net_all_acknowledged(fd);
    if (acknowledged || net_knock_answered(remote.knock))
        remote.answered_at = loop_now();
    file_close(&remote.knock);
    if (!acknowledged)
        remote.knock = net_knock(fd);
}

static void watch_parent(const struct job *job)
{
    uint32_t timeout = job->settings.node_timeout, lately = parent_answer_window(remote.state, timeout);
    uint64_t silence = link_silence(&remote.link);
    if (remote.setup.under_head && remote.link.on_tcp && silence >= timeout / 2)
        sound_out_head();
    else
        file_close(&remote.knock);
    bool answers = loop_now() - remote.answered_at < lately && link_reachable(&remote.link, lately);
    enum parent_event event = parent_judge_silence(silence, timeout, answers);
    remote.why = "the agent heard nothing for --node-timeout, and ended its ranks";
    handle(event);
    if (event == PARENT_ON_FREEZE || (event == PARENT_ON_WORD && !lease_holds()))
        agent_hold(true);
}

static void tick(void *context)
{
    const struct job *job = &remote.setup.job;
    timer_start(&remote.tick, job_beat(job), tick, context);
    if (parent_is_cut_off(remote.state))
        tree_cut_silent();
    if (parent_is_linked(remote.state))
        watch_parent(job);
    keeper_link_beat();
    link_beat(&remote.link);
}

static void dialled(void *context, int fd, int error)
{
    (void)context;
    remote.dial = NULL;
    struct buffer why = {0};
    put_string(&why, strerror(error));
    remote.link.output_on_tcp = remote.setup.job.settings.link == LINK_TCP;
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
    handle(PARENT_ON_SETUP);
    lease_renew(boot_clock());
    agent_start(&(struct agent){&setup->job, frame->node, setup->hosts[0].name, send_up, handle_signal,
                                remote.link.lanes[LANE_ORDERS].out_fd, false, setup->hosts});
    agent_report(MSG_JOINED, JOINED_AGENT, NULL);
    if (setup->port)
        dial_parent(setup);
    else
        dialled(NULL, -1, EADDRNOTAVAIL);
    /* Logins get half of --start-timeout, which leaves the other half for the head's own try. */
    tree_add(frame->node + 1, setup->hosts + 1, setup->count - 1, setup->job.settings.fanout,
             setup->job.settings.start_timeout / 2);
    timer_start(&remote.tick, job_beat(&setup->job), tick, NULL);
}

/*
 * What comes after the lease has run out may have been sent before the parent gave us up, and could wake
 * ranks that have a second copy. It waits until the parent has answered a question that we asked just now.
 */
static void await_lease(const struct frame *frame)
{
    agent_hold(true);
    if (frame->type != MSG_BEAT)
        put_frame(&remote.unread, frame);
    if (loop_now() < remote.ask_at)
        return;
    remote.ask_at = loop_now() + job_beat(&remote.setup.job);
    struct buffer body = {0};
    put_u64(&body, boot_clock());
    agent_report(MSG_LEASE, 0, &body);
}

static void drop_output(void *context)
{
    (void)context;
    if (!parent_is_linked(remote.state))
        return;
    uplink_drop_output();
    output_credit_without_end();
}

static void note_end(struct end_order order)
{
    /* KILL comes from a user who will not wait, as with a second Ctrl-C. */
    if (order.signal == SIGKILL && !timer_running(&remote.hurry))
        timer_start(&remote.hurry, OUTPUT_AFTER_KILL, drop_output, NULL);
    if (order.cut_off)
        handle(PARENT_ON_CUT_OFF);
}

static void obey_one(const struct frame *frame)
{
    if (frame->type == MSG_END)
        note_end(get_end_order(frame->body));
    agent_receive(frame);
    if (frame->type == MSG_CREDIT)
        uplink_repaid(frame->tag);
}

static void obey(const struct frame *frame)
{
    agent_hold(false);
    struct frame earlier;
    for (bool bad; frame_take(&remote.unread, &earlier, &bad);)
        obey_one(&earlier);
    buffer_free(&remote.unread);
    obey_one(frame);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    if (remote.state == PARENT_AWAITED) {
        start(frame);
        return;
    }
    if (!parent_is_linked(remote.state))
        return;
    handle(PARENT_ON_WORD);
    if (frame->type == MSG_LEASE)
        lease_renew(get_u64(&frame->body));
    if (lease_holds()) {
        lease_renew(boot_clock());
        obey(frame);
    } else {
        await_lease(frame);
    }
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
    uplink_start(&remote.link);
    timer_start(&remote.tick, SETUP_TIMEOUT, never_set_up, NULL);
    loop_run();
    return 0;
}
