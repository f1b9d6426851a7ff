#include "launcher/nodes.h"

#include <stdlib.h>

#include "agent/tree.h"
#include "launcher/coordinator.h"
#include "launcher/events.h"
#include "launcher/explain.h"
#include "launcher/orders.h"
#include "launcher/pause.h"
#include "launcher/survey.h"
#include "launcher/voice.h"
#include "launcher/worlds.h"

static struct {
    struct census *census;
    uint32_t losses;
    uint64_t safe_at;
} nodes;

static bool is_errand(void)
{
    return nodes.census->plan->command != COMMAND_RUN;
}

static void review(void)
{
    const struct census *census = nodes.census;
    if (census->joining)
        return;
    voice_flush();
    if (is_errand())
        survey_begin(census);
    else if (nodes.losses && !census->world_count && census->plan->settings.on_failure == FAILURE_RESTART)
        coordinator_fail(STATUS_LOST, FAIL_AND_END);
    worlds_review();
}

void nodes_prepare(struct census *census)
{
    nodes.census = census;
}

void nodes_start(void)
{
    const struct census *census = nodes.census;
    tree_prefer_name(census->plan->head_name);
    /* An errand speaks of each host by itself, so none may depend on another. */
    tree_add(1, census->hosts + 1, census->node_count - 1,
             is_errand() ? MAX_HOSTS : census->plan->settings.fanout);
    review();
}

static void start_from_head(uint32_t first, uint32_t count)
{
    tree_add(first, nodes.census->hosts + first, count, 1);
    for (uint32_t node = first; node < first + count; node++) {
        orders_repeat(node);
        pause_repeat(node);
    }
}

uint32_t nodes_for_spawn(uint32_t host)
{
    uint32_t before = nodes.census->node_count, node = census_node(nodes.census, host);
    if (node == before) {
        nodes.census->nodes[node].late = true;
        start_from_head(node, 1);
    }
    return node;
}

static void leave_state(struct node *node, int state)
{
    nodes.census->joining -= node->state == NODE_JOINING;
    node->state = state;
}

void nodes_bury_ranks(void)
{
    const struct census *census = nodes.census;
    for (uint32_t proc = 0; nodes.losses && proc < census->member_count; proc++)
        if (!census->members[proc].gone && census->nodes[census->members[proc].node].state == NODE_LOST)
            coordinator_bury(proc, STATUS_LOST, true);
}

/* A node that was cut off notices within a timeout, or one for each level below a node that died. */
static void extend_fence(uint32_t count)
{
    const struct job *job = &nodes.census->attempt->job;
    uint64_t wait = job->settings.grace;
    for (; count > 0; count = (count - 1 + job->settings.fanout - 1) / job->settings.fanout)
        wait += job->settings.node_timeout + 2 * (uint64_t)job_beat(job);
    nodes.safe_at = GREATER(nodes.safe_at, loop_now() + wait);
}

static void tell_of_launch(uint32_t node, const char *cause, const char *text)
{
    if (nodes.census->plan->command == COMMAND_CHECK)
        survey_note_failure(nodes.census, node, text);
    else
        say_together(node, cause, text, GATHER + GATHER / 4);
}

/* Returns the reason in words. */
static char *tell_of(uint32_t node, const struct loss *loss, const uint32_t *others, size_t other_count)
{
    char *cause = NULL, *text;
    if (loss->phase == PHASE_RUNNING && !is_errand()) {
        text = explain_loss(nodes.census, node, loss, others, other_count);
        say("%s", text);
        return text;
    }
    if (loss->cause == LOSS_REFUSED || loss->cause == LOSS_LATE)
        text = explain_launch(nodes.census, node, loss, &cause);
    else
        text = loss->cause == LOSS_FAULT ? text_copy(loss->words)
                                         : explain_loss(nodes.census, node, loss, NULL, 0);
    tell_of_launch(node, cause ? cause : text, text);
    free(cause);
    return text;
}

static void lose(uint32_t node, const struct loss *loss)
{
    struct census *census = nodes.census;
    struct node *lost = &census->nodes[node];
    bool had_ranks = false, needed = !lost->late || loss->phase == PHASE_RUNNING;
    uint32_t *others = NULL;
    size_t other_count = 0;
    for (uint32_t other = node + 1; other < node + loss->count; other++)
        if (census->nodes[other].root == lost->root && census->nodes[other].state != NODE_LOST)
            *APPEND(others, other_count) = other;
    for (uint32_t proc = 0; proc < census->member_count; proc++)
        had_ranks |= census->members[proc].node == node;
    char *reason = tell_of(node, loss, others, other_count);
    for (size_t i = 0; i <= other_count; i++) {
        leave_state(&census->nodes[i ? others[i - 1] : node], NODE_LOST);
        events_lost(census, i ? others[i - 1] : node, reason);
    }
    free(reason);
    free(others);
    nodes.losses++;
    if (node != HEAD)
        census->plan->hosts[lost->host].lost = true;
    if (had_ranks && loss->phase == PHASE_RUNNING && loss->cause != LOSS_FAULT)
        extend_fence(loss->count);
    /* Under restart, all the hosts that are down are found before the job is placed again. */
    bool restarts = census->plan->settings.on_failure == FAILURE_RESTART;
    if (census->plan->command != COMMAND_CHECK && (needed || had_ranks))
        coordinator_fail(STATUS_LOST, is_errand() || (restarts && !census->world_count && node != HEAD)
                                          ? FAIL_AND_GO_ON
                                      : loss->phase == PHASE_RUNNING ? FAIL_BY_POLICY
                                                                     : FAIL_AT_LAUNCH);
    nodes_bury_ranks();
    review();
}

void nodes_lost(const struct frame *frame)
{
    struct census *census = nodes.census;
    struct reader body = frame->body;
    struct loss loss = get_loss(&body);
    uint32_t node = frame->node;
    loss.count = GREATER(LESSER(loss.count, census->node_count - node), 1);
    if (census->nodes[node].state == NODE_LOST)
        return;
    if ((loss.cause != LOSS_REFUSED && loss.cause != LOSS_LATE) || tree_is_child(node)) {
        lose(node, &loss);
    } else if (!coordinator_ending()) {
        /* Many small clusters have keys only from the head. */
        if (census->plan->settings.verbose)
            say("%s: another node could not log in (%s); trying from here", census->hosts[node].name,
                loss.words);
        for (uint32_t below = node; below < node + loss.count; below++)
            census->nodes[below].root = node;
        start_from_head(node, loss.count);
    }
}

void nodes_joined(const struct frame *frame)
{
    const struct plan *plan = nodes.census->plan;
    struct node *node = &nodes.census->nodes[frame->node];
    struct reader body = frame->body;
    const char *name = nodes.census->hosts[frame->node].name, *why = get_string(&body);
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
        lose(frame->node, &(struct loss){LOSS_FAULT, PHASE_AGENT, 1, 0, words});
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
