#include "agent/tree/children.h"

#include <stdlib.h>

#include "agent/core/acks.h"
#include "agent/core/credit.h"
#include "agent/core/lease.h"
#include "agent/core/self.h"
#include "agent/tree/backlog.h"
#include "agent/tree/release.h"
#include "agent/tree/setup.h"
#include "base/net.h"
#include "files/wire/stage.h"

enum { CREDIT_DELAY = 2, REROUTE_DELAY = 10, LONE_LANE_TIMEOUTS = 4 };

struct child {
    struct login login; /* first, so that a login leads to its child */
    enum { CHILD_LOGIN, CHILD_UP, CHILD_LEAVING, CHILD_GONE } state;
    uint32_t node, count;
    struct backlog backlog;
    struct link link;
    struct link_token token;
    bool may_dial;
    uint32_t owed; /* bytes of credit */
    struct child *next_owed;
    struct pending_acks pending_acks;
    struct release release;
};

static struct {
    struct child **children;
    size_t count, present, dialling;
    struct child **linked; /* those that have logged in; the tick drops those that have left */
    size_t linked_count;
    /* By a node's distance from this one. */
    struct route {
        struct child *child;
        bool direct; /* the node is or was a child */
    } * routes;
    size_t route_count;
    struct child *owed;
    void (*relay)(const struct frame *);
    void (*rerouted)(void);
    struct tcp_listener *listener;
    struct strings addresses;
    const char *name;
    bool ending;
    struct timer tick, linger, repaying, rerouting;
} tree;

static struct child *route(uint32_t node)
{
    uint32_t distance = node - agent_self()->node;
    return distance < tree.route_count ? tree.routes[distance].child : NULL;
}

bool tree_holds(uint32_t node)
{
    return agent_self()->node == HEAD || node == agent_self()->node || route(node);
}

bool tree_is_child(uint32_t node)
{
    uint32_t distance = node - agent_self()->node;
    return distance < tree.route_count && tree.routes[distance].direct;
}

size_t tree_children(void)
{
    return tree.count;
}

uint32_t tree_children_left(void)
{
    return (uint32_t)tree.present;
}

bool tree_over(void)
{
    return !tree.present;
}

/* Returns how many acknowledgements it adds. */
static size_t send_to(struct child *child, const struct frame *frame)
{
    if (!child || child->state > CHILD_UP)
        return 0;
    /* A subtree that needs none of a piece gets it empty, which keeps the acknowledgements in order. */
    struct reader piece = frame->body;
    if (child->state == CHILD_UP && frame->type == MSG_STAGE &&
        !stage_is_for(&piece, child->node, child->count))
        link_post(&child->link, MSG_STAGE, frame->node, frame->tag, NULL);
    else if (child->state == CHILD_UP)
        link_send(&child->link, frame);
    else if (frame->node != ALL_NODES)
        backlog_add(&child->backlog, frame);
    pending_acks_add(&child->pending_acks, frame->tag);
    return 1;
}

/* Children that are logging in are visited only for a tag, so that the news of each lost one costs little. */
static size_t send_to_all(const struct frame *frame)
{
    struct child **children = frame->tag ? tree.children : tree.linked;
    size_t count = frame->tag ? tree.count : tree.linked_count, pending = 0;
    backlog_add_for_all(frame);
    for (size_t i = 0; i < count; i++)
        pending += send_to(children[i], frame);
    return pending;
}

bool tree_pass_down(const struct frame *frame)
{
    bool all = frame->node == ALL_NODES, here = all || frame->node == agent_self()->node;
    size_t pending = all ? send_to_all(frame) : send_to(route(frame->node), frame);
    acks_expect(frame->tag, pending + 1);
    if (!here)
        ack_done(frame->tag);
    return here;
}

void tree_return_credit(void)
{
    for (struct child *child; (child = tree.owed); child->owed = 0) {
        tree.owed = child->next_owed;
        link_post(&child->link, MSG_CREDIT, child->node, child->owed, NULL);
    }
}

static void return_credit(void *context)
{
    (void)context;
    if (credit_available() > 0)
        tree_return_credit();
}

static void account_for_output(struct child *child, size_t bytes)
{
    bool listed = child->owed > CREDIT_STEP;
    credit_spend(bytes);
    child->owed += (uint32_t)bytes;
    if (!listed && child->owed > CREDIT_STEP) {
        child->next_owed = tree.owed;
        tree.owed = child;
    }
    /* On a fast link, one MSG_CREDIT for each frame of output would cost throughput. */
    if (child->owed > agent_self()->job->window / 4)
        return_credit(NULL);
    else if (tree.owed && !timer_running(&tree.repaying))
        timer_start(&tree.repaying, CREDIT_DELAY, return_credit, NULL);
}

static void stop_expecting(struct child *child)
{
    if (!child->may_dial)
        return;
    child->may_dial = false;
    if (!--tree.dialling) {
        tcp_listener_close(tree.listener);
        tree.listener = NULL;
    }
}

static const struct link_token *find_token(uint32_t node)
{
    const struct child *child = route(node);
    return child && child->node == node && child->may_dial && child->state == CHILD_UP ? &child->token : NULL;
}

static void admit(uint32_t node, int fd)
{
    link_attach(&route(node)->link, fd, false);
    stop_expecting(route(node));
}

static void tell_rerouted(void *context)
{
    (void)context;
    tree.rerouted();
}

static void drop_routes(const struct child *child, uint32_t first, uint32_t count)
{
    for (uint32_t node = first; node - first < count && node - child->node < child->count; node++)
        if (route(node) == child)
            tree.routes[node - agent_self()->node].child = NULL;
    /* Whoever hears of it may scan all ranks, so one call serves for many losses. */
    if (!timer_running(&tree.rerouting))
        timer_start(&tree.rerouting, REROUTE_DELAY, tell_rerouted, NULL);
}

static void mark_gone(struct login *login)
{
    struct child *child = (struct child *)login;
    if (child->state == CHILD_GONE)
        return;
    child->state = CHILD_GONE;
    tree.present--;
    agent_review();
}

static void release_child(struct child *child, enum release_event event)
{
    if (!release_handle(&child->release, event) || child->state > CHILD_UP)
        return;
    child->state = CHILD_LEAVING;
    stop_expecting(child);
    backlog_close(&child->backlog, NULL);
    pending_acks_clear(&child->pending_acks);
}

static void lose(struct child *child, struct loss loss, enum release_event event)
{
    struct buffer body = {0};
    loss.count = child->count;
    put_loss(&body, &loss);
    drop_routes(child, child->node, child->count);
    /*
     * MSG_LOST goes up before the child's pending acknowledgements, so that those are not taken for its
     * own.
     */
    agent_self()->up(&(struct frame){MSG_LOST, child->node, 0, reader_of(body.data, body.size)});
    buffer_free(&body);
    release_child(child, event);
}

/*
 * A heartbeat on either lane shows that the child lives. But one dead lane would hang the job, so that counts
 * as a loss after LONE_LANE_TIMEOUTS times --node-timeout.
 */
static void check_silence(struct child *child)
{
    const struct job *job = agent_self()->job;
    const struct link *link = &child->link;
    uint32_t timeout = job->settings.node_timeout;
    enum lane quieter =
        link->on_tcp && link->heard[LANE_TRAFFIC] < link->heard[LANE_ORDERS] ? LANE_TRAFFIC : LANE_ORDERS;
    struct loss loss = {LOSS_SILENT, PHASE_RUNNING, 0, (uint32_t)link_silence(link), "", DETAIL_NONE};
    enum release_event event = RELEASE_ON_SILENCE;
    if (loss.silence < timeout) {
        event = RELEASE_ON_BROKEN_LINK;
        loss.silence = (uint32_t)(loop_now() - link->heard[quieter]);
        loss.words = quieter == LANE_ORDERS ? " on the remote shell" : " on its TCP link";
        loss.detail = DETAIL_ONE_LANE;
        if (loss.silence / LONE_LANE_TIMEOUTS < timeout)
            return;
    } else if (link_reachable(link, timeout / 2)) {
        loss.words = ", though its kernel still answers";
        loss.detail = DETAIL_KERNEL_ANSWERS;
    } else if (link->on_tcp) {
        event = RELEASE_ON_NO_KERNEL;
    }
    lose(child, loss, event);
}

static void give_up(struct child *child, enum release_event event, const char *why)
{
    if (child->state != CHILD_UP) {
        release_child(child, event);
        return;
    }
    char *said = login_words(&child->login), *words = text_format(*said ? "%s (%s)" : "%s%s", why, said);
    lose(child,
         (struct loss){LOSS_CLOSED, PHASE_RUNNING, 0, (uint32_t)link_silence(&child->link), words,
                       DETAIL_NONE},
         event);
    free(words);
    free(said);
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    struct child *child = context;
    /* The agent's MSG_LEAVING, with a better reason, may be waiting on the TCP lane. */
    while (lane == LANE_ORDERS && child->state == CHILD_UP && stream_read(&child->link.lanes[LANE_TRAFFIC]))
        continue;
    give_up(child, lane == LANE_TRAFFIC ? RELEASE_ON_TCP_END : RELEASE_ON_BROKEN_LINK, why);
    release_check(&child->release);
}

static void hear(void *context, struct frame *frame)
{
    struct child *child = context;
    struct reader body = frame->body;
    if (frame->type == MSG_BEAT) {
        release_child(child, RELEASE_ON_BEAT);
    } else if (!message_goes_up(frame->type) || frame->node - child->node >= child->count) {
        give_up(child, RELEASE_ON_BROKEN_LINK, "the agent sent a message that it must not");
    } else if (frame->type == MSG_LEAVING) {
        give_up(child, RELEASE_ON_LEAVING, get_string(&body));
    } else if (frame->type == MSG_DONE) {
        release_child(child, RELEASE_ON_DONE);
    } else if (frame->type == MSG_LEASE) {
        if (child->state == CHILD_UP && lease_holds())
            link_send(&child->link, frame);
    } else if (frame->type == MSG_ACK) {
        pending_acks_remove(&child->pending_acks, frame->tag);
    } else {
        struct loss loss = frame->type == MSG_LOST ? get_loss(&body) : (struct loss){.cause = LOSS_FAULT};
        if (loss.cause != LOSS_FAULT)
            drop_routes(child, frame->node, loss.count);
        if (frame->type == MSG_JOINED && frame->node == child->node && frame->tag == JOINED_WITHOUT_TCP)
            stop_expecting(child);
        tree.relay(frame);
        if (frame->type == MSG_OUTPUT)
            account_for_output(child, frame->body.size);
    }
}

static void tick(void *context)
{
    const struct job *job = agent_self()->job;
    for (size_t i = 0; i < tree.linked_count; i++)
        if (tree.linked[i]->state == CHILD_UP)
            check_silence(tree.linked[i]);
    size_t kept = 0;
    for (size_t i = 0; i < tree.linked_count; i++)
        if (tree.linked[i]->state == CHILD_UP) {
            link_beat(&tree.linked[i]->link);
            tree.linked[kept++] = tree.linked[i];
        }
    tree.linked_count = kept;
    timer_start(&tree.tick, job_beat(job), tick, context);
}

static void send_setup(struct child *child)
{
    struct buffer body = {0};
    const struct agent *self = agent_self();
    uint16_t port = child->may_dial ? tcp_listener_port(tree.listener) : 0;
    put_setup(&body,
              &(struct setup){tree.addresses, (char *)tree.name, port, self->node == HEAD, child->token,
                              *self->job, (struct host *)child->login.host, child->count});
    link_post(&child->link, MSG_SETUP, child->node, 0, &body);
}

static void greeted(struct login *login, int fd)
{
    struct child *child = (struct child *)login;
    child->state = CHILD_UP;
    link_open(&child->link, fd, fd, hear, hear_end, child);
    if (tree.ending) {
        release_child(child, RELEASE_ON_NO_NEED);
        return;
    }
    *APPEND(tree.linked, tree.linked_count) = child;
    send_setup(child);
    backlog_close(&child->backlog, &child->link);
}

static void failed(struct login *login, struct loss loss)
{
    lose((struct child *)login, loss, RELEASE_ON_FAILED_LOGIN);
}

static void shell_exited(struct login *login)
{
    struct child *child = (struct child *)login;
    /* Something else may hold the link open; what the agent said before still counts. */
    while (child->state == CHILD_UP && stream_read(&child->link.lanes[LANE_ORDERS]))
        continue;
    hear_end(child, LANE_ORDERS, "the remote shell ended");
}

void tree_cut_silent(void)
{
    for (size_t i = 0; i < tree.count; i++) {
        struct child *child = tree.children[i];
        if (child->login.pid && login_phase(child->login.state) == PHASE_RUNNING &&
            link_silence(&child->link) >= 2 * (uint64_t)job_beat(agent_self()->job))
            login_dismiss(&child->login, 0);
    }
}

static void give_up_logins(void *context)
{
    (void)context;
    for (size_t i = 0; i < tree.count; i++)
        if (tree.children[i]->state == CHILD_LOGIN)
            release_child(tree.children[i], RELEASE_ON_NO_NEED);
}

void tree_end(uint32_t linger)
{
    tree.ending = true;
    agent_stay_awake();
    timer_start(&tree.linger, linger, give_up_logins, NULL);
}

static void add_child(uint32_t node, const struct host *hosts, uint32_t count, uint32_t timeout)
{
    const struct agent *self = agent_self();
    struct child *child = *APPEND(tree.children, tree.count) = mem_new(1, sizeof *child);
    child->login = (struct login){
        .on_greeted = greeted, .on_failed = failed, .on_exit = shell_exited, .host = hosts, .node = node};
    child->release = (struct release){&child->login, &child->link, count, mark_gone, .state = RELEASE_HELD};
    child->node = node;
    child->count = count;
    child->token = link_token_create(node);
    child->may_dial = tree.listener != NULL;
    tree.dialling += child->may_dial;
    tree.present++;
    while (tree.route_count < node - self->node + count)
        *APPEND(tree.routes, tree.route_count) = (struct route){0};
    for (uint32_t i = 0; i < count; i++)
        tree.routes[node - self->node + i].child = child;
    tree.routes[node - self->node].direct = true;
    backlog_open(&child->backlog);
    login_start(&child->login, timeout);
}

void tree_add(uint32_t first, const struct host *hosts, uint32_t count, uint32_t fanout, uint32_t timeout)
{
    const struct job *job = agent_self()->job;
    if (!count)
        return;
    if (!tree.listener && job->settings.link != LINK_SSH) {
        tree.listener = tcp_listener_open(find_token, admit);
        strings_free(&tree.addresses);
        tree.addresses = net_addresses(job->settings.interface);
        /* The head need not have the network of -iface. */
        if (!tree.addresses.count && *job->settings.interface)
            tree.addresses = net_addresses("");
    }
    uint32_t parts = LESSER(count, fanout);
    for (uint32_t i = 0, at = 0; i < parts; i++) {
        uint32_t size = count / parts + (i < count % parts);
        add_child(first + at, hosts + at, size, timeout);
        at += size;
    }
    if (!timer_running(&tree.tick))
        timer_start(&tree.tick, job_beat(job), tick, NULL);
}

void tree_start(void (*relay)(const struct frame *), void (*rerouted)(void))
{
    tree.relay = relay;
    tree.rerouted = rerouted;
}

void tree_prefer_name(const char *name)
{
    tree.name = name;
}
