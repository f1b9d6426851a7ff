#include "coordinator/nodes.h"

#include <stdlib.h>

#include "agent/ranks/pmi_sockets.h"
#include "agent/tree/children.h"
#include "coordinator/check.h"
#include "coordinator/clean.h"
#include "coordinator/event_log.h"
#include "coordinator/explain.h"
#include "coordinator/main.h"
#include "coordinator/messages.h"
#include "coordinator/orders.h"
#include "coordinator/suspend.h"
#include "coordinator/worlds.h"

enum { CLOSING_TOGETHER = 100 };

static struct {
    struct records *records;
    struct casualties untold; /* it owns its words */
    struct timer telling;
    uint32_t losses;
    uint64_t safe_at;
    bool errand_begun;
} nodes;

static bool is_errand(void)
{
    return nodes.records->plan->command != COMMAND_RUN;
}

static void begin_errand(void)
{
    if (nodes.errand_begun || coordinator_ending())
        return;
    nodes.errand_begun = true;
    if (nodes.records->plan->command == COMMAND_CHECK)
        check_begin(nodes.records);
    else
        clean_begin(nodes.records);
}

static void review(void)
{
    const struct records *records = nodes.records;
    if (records->joining)
        return;
    voice_flush();
    if (is_errand())
        begin_errand();
    else if (nodes.losses && !records->world_count && records->plan->settings.on_failure != FAILURE_CONTINUE)
        coordinator_fail(STATUS_LOST, FAIL_AND_END);
    worlds_review();
}

void nodes_prepare(struct records *records)
{
    nodes.records = records;
}

void nodes_start(void)
{
    const struct records *records = nodes.records;
    tree_prefer_name(records->plan->head_name);
    /* An errand speaks of each host by itself, so none may depend on another. */
    tree_add(1, records->hosts + 1, records->node_count - 1,
             is_errand() ? MAX_HOSTS : records->plan->settings.fanout, records->plan->settings.start_timeout);
    review();
}

static void start_from_head(uint32_t first, uint32_t count, uint32_t patience)
{
    tree_add(first, nodes.records->hosts + first, count, 1, patience);
    for (uint32_t node = first; node < first + count; node++) {
        nodes.records->nodes[node].root = first;
        orders_repeat(node);
        pause_repeat(node);
    }
    service_rerouted(pmi_sockets_service());
}

uint32_t nodes_for_spawn(uint32_t host)
{
    uint32_t before = nodes.records->node_count, node = records_node(nodes.records, host);
    if (node == before) {
        nodes.records->nodes[node].late = true;
        start_from_head(node, 1, nodes.records->plan->settings.start_timeout);
    }
    return node;
}

static void leave_state(struct node *node, int state)
{
    nodes.records->joining -= node->state == NODE_JOINING;
    node->state = state;
}

void nodes_bury_ranks(void)
{
    const struct records *records = nodes.records;
    for (uint32_t proc = 0; nodes.losses && proc < records->member_count; proc++) {
        const struct rank_record *member = &records->members[proc];
        if (member->gone || records->nodes[member->node].state != NODE_LOST)
            continue;
        /* An agent that has failed in part is still there, and must not run what counts as dead. */
        if (!coordinator_ending())
            order_cancel(member->node, proc, 1);
        coordinator_bury(proc, STATUS_LOST, true);
    }
}

/* A node that was cut off notices within a timeout, or one for each level below a node that died. */
static void extend_fence(uint32_t count)
{
    const struct job *job = &nodes.records->attempt->job;
    uint64_t wait = job->settings.grace;
    for (; count > 0; count = (count - 1 + job->settings.fanout - 1) / job->settings.fanout)
        wait += job->settings.node_timeout + 2 * (uint64_t)job_beat(job);
    nodes.safe_at = GREATER(nodes.safe_at, loop_now() + wait);
}

void nodes_tell(void)
{
    struct casualties *untold = &nodes.untold;
    timer_stop(&nodes.telling);
    if (!untold->count)
        return;
    char *text = explain_loss(nodes.records, untold);
    say("%s", text);
    free(text);
    free((char *)untold->loss.words);
    free(untold->nodes);
    free(untold->behind);
    *untold = (struct casualties){0};
}

static void tell_now(void *context)
{
    (void)context;
    nodes_tell();
}

/* A switch or a fuse takes many nodes at once. They fall silent within two beats, and share a message. */
static void tell_soon(const struct casualties *lost)
{
    struct casualties *untold = &nodes.untold;
    if (untold->count &&
        (untold->loss.cause != lost->loss.cause || !text_equal(untold->loss.words, lost->loss.words)))
        nodes_tell();
    if (!untold->count) {
        const struct job *job = &nodes.records->attempt->job;
        uint32_t wait = CLOSING_TOGETHER + (lost->loss.cause == LOSS_SILENT ? 2 * job_beat(job) : 0);
        untold->loss = lost->loss;
        untold->loss.words = text_copy(lost->loss.words);
        /* Ranks that go on will complain, and the cause should come first. */
        timer_start(&nodes.telling, job->settings.on_failure == FAILURE_CONTINUE ? 0 : wait, tell_now, NULL);
    }
    *APPEND(untold->nodes, untold->count) = lost->nodes[0];
    for (size_t i = 0; i < lost->behind_count; i++)
        *APPEND(untold->behind, untold->behind_count) = lost->behind[i];
}

/* Returns the reason in words. */
static char *tell_of(const struct casualties *lost)
{
    const struct loss *loss = &lost->loss;
    uint32_t node = lost->nodes[0];
    bool running = loss->phase == PHASE_RUNNING;
    char *cause = NULL;
    char *text = running                     ? explain_loss(nodes.records, lost)
                 : loss->cause == LOSS_FAULT ? text_copy(loss->words)
                                             : explain_launch(nodes.records, node, loss, &cause);
    if (nodes.records->plan->command == COMMAND_CHECK)
        check_note_failure(nodes.records, node, text);
    else if (running)
        tell_soon(lost);
    else
        say_together(node, cause ? cause : text, text, GATHER + GATHER / 4);
    free(cause);
    return text;
}

static enum failure weight_of(uint32_t node, const struct loss *loss)
{
    /* In these modes no rank starts until every node has joined, so all that fail can be found first. */
    bool patient = nodes.records->plan->settings.on_failure == FAILURE_RESTART ||
                   nodes.records->plan->settings.link == LINK_TCP;
    if (is_errand() || (patient && !nodes.records->world_count && node != HEAD))
        return FAIL_AND_GO_ON;
    return loss->phase == PHASE_RUNNING ? FAIL_BY_POLICY : FAIL_AT_LAUNCH;
}

static void lose(uint32_t node, const struct loss *loss)
{
    struct records *records = nodes.records;
    struct node *lost = &records->nodes[node];
    bool had_ranks = false, needed = !lost->late || loss->phase == PHASE_RUNNING;
    struct casualties all = {.loss = *loss, .nodes = &node, .count = 1};
    for (uint32_t other = node + 1; other < node + loss->count; other++)
        if (records->nodes[other].root == lost->root && records->nodes[other].state != NODE_LOST)
            *APPEND(all.behind, all.behind_count) = other;
    for (uint32_t proc = 0; proc < records->member_count; proc++)
        had_ranks |= records->members[proc].node - node < loss->count;
    char *reason = tell_of(&all);
    for (size_t i = 0; i <= all.behind_count; i++) {
        uint32_t gone = i ? all.behind[i - 1] : node;
        leave_state(&records->nodes[gone], NODE_LOST);
        event_log_lost(records, gone, reason);
        /* A restart can use the hosts that were only cut off, but a spawn in this attempt cannot. */
        if (gone != HEAD && (gone == node || records->plan->settings.on_failure == FAILURE_CONTINUE))
            records->plan->hosts[records->nodes[gone].host].lost = true;
    }
    free(reason);
    free(all.behind);
    nodes.losses++;
    if (had_ranks && loss->phase == PHASE_RUNNING && loss->cause != LOSS_FAULT)
        extend_fence(loss->count);
    if (records->plan->command != COMMAND_CHECK && (needed || had_ranks))
        coordinator_fail(STATUS_LOST, weight_of(node, loss));
    nodes_bury_ranks();
    review();
}

void nodes_lost(const struct frame *frame)
{
    struct records *records = nodes.records;
    struct reader body = frame->body;
    struct loss loss = get_loss(&body);
    uint32_t node = frame->node;
    loss.count = GREATER(LESSER(loss.count, records->node_count - node), 1);
    if (records->nodes[node].state == NODE_LOST)
        return;
    uint32_t patience = records->plan->settings.start_timeout, count = loss.count;
    if (loss.cause != LOSS_REFUSED && loss.cause != LOSS_LATE) {
        lose(node, &loss);
    } else if (tree_is_child(node)) {
        /* The nodes that it was to start have not been tried, and may be well. */
        loss.count = 1;
        lose(node, &loss);
        if (count > 1 && !coordinator_ending())
            start_from_head(node + 1, count - 1, patience);
    } else if (!coordinator_ending()) {
        /* Many small clusters have keys only from the head. */
        if (records->plan->settings.verbose)
            say("%s: another node could not log in (%s); trying from here", records->hosts[node].name,
                loss.words);
        start_from_head(node, count, loss.cause == LOSS_LATE ? patience / 2 : patience);
    }
}

void nodes_joined(const struct frame *frame)
{
    const struct plan *plan = nodes.records->plan;
    struct node *node = &nodes.records->nodes[frame->node];
    struct reader body = frame->body;
    const char *name = nodes.records->hosts[frame->node].name, *why = get_string(&body);
    bool settled = frame->tag != JOINED_AGENT;
    node->tcp |= frame->tag == JOINED_WITH_TCP;
    node->greeted_at = settled ? node->greeted_at : loop_now();
    if (plan->settings.verbose && (!settled || node->tcp))
        say("%s: %s", name, settled ? "traffic has moved to TCP" : "the agent is up");
    else if (plan->settings.verbose && plan->settings.link == LINK_AUTO)
        say("%s: no TCP link (%s); traffic stays on the remote shell", name, why);
    if (node->state != NODE_JOINING ||
        (!settled && (plan->settings.link == LINK_TCP || plan->command == COMMAND_CHECK)))
        return;
    if (plan->settings.link == LINK_TCP && !node->tcp) {
        char *words = text_format(
            "cannot connect to its parent by TCP: %s; open the firewall, or leave out --link tcp", why);
        lose(frame->node, &(struct loss){LOSS_FAULT, PHASE_AGENT, 1, 0, words, DETAIL_NONE});
        free(words);
        return;
    }
    leave_state(node, NODE_UP);
    review();
}

uint32_t nodes_losses(void)
{
    return nodes.losses;
}

uint64_t nodes_fence(void)
{
    return nodes.safe_at - LESSER(nodes.safe_at, loop_now());
}
