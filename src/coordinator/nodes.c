#include "coordinator/nodes.h"

#include <stdlib.h>

#include "coordinator/ending.h"
#include "coordinator/messages.h"
#include "coordinator/orders.h"
#include "coordinator/ranks.h"
#include "coordinator/restart.h"
#include "coordinator/suspend.h"

/* Milliseconds for which a warning, or a failed login, waits for others like it. */
enum { WARNING_WAIT = 200, FAILED_LOGIN_WAIT = LOGIN_LINGER + LOGIN_LINGER / 4 };

static bool is_check_or_clean(const struct machine *machine)
{
    return machine->plan->command != COMMAND_RUN;
}

void nodes_start(struct machine *machine)
{
    const struct settings *settings = &machine->plan->settings;
    /* --check and --clean report on each host by itself, so no host may depend on another. */
    emit(machine, (struct effect){EFFECT_START_NODES, .node = 1, .count = machine->records.node_count - 1,
                                  .fanout = is_check_or_clean(machine) ? MAX_HOSTS : settings->fanout,
                                  .timeout = settings->start_timeout});
}

/* Starts these nodes as one subtree, and tells them the orders that they have missed. */
static void start_from_head(struct machine *machine, uint32_t first, uint32_t count, uint32_t timeout)
{
    emit(machine,
         (struct effect){EFFECT_START_NODES, .node = first, .count = count, .fanout = 1, .timeout = timeout});
    for (uint32_t node = first; node < first + count; node++) {
        machine->records.nodes[node].root = first;
        orders_replay(machine, node);
        suspend_replay(machine, node);
    }
}

uint32_t nodes_for_spawn(struct machine *machine, uint32_t host)
{
    uint32_t next = machine->records.node_count, node = records_node(&machine->records, host);
    if (node == next) {
        machine->records.nodes[node].late = true;
        start_from_head(machine, node, 1, machine->plan->settings.start_timeout);
    }
    return node;
}

void nodes_all_joined(struct machine *machine)
{
    const struct records *records = &machine->records;
    if (is_check_or_clean(machine)) {
        if (!machine->query_begun)
            emit(machine, (struct effect){.kind = EFFECT_BEGIN_QUERY});
        machine->query_begun = true;
    } else if (records->losses && !records->world_count &&
               (machine->plan->settings.on_failure != FAILURE_CONTINUE || restart_retries_launch(machine))) {
        ending_fail(machine, FROM_NODE, STATUS_LOST, FAIL_AND_END);
    }
}

static void set_state(struct machine *machine, uint32_t node, enum node_state state)
{
    struct records *records = &machine->records;
    records->joining -= records->nodes[node].state == NODE_JOINING;
    records->nodes[node].state = state;
    /* No other login is left to fail, so the message about failed ones need not wait. A warning still
     * waits, for the nodes that have just joined to give it too. */
    if (!records->joining && (state == NODE_LOST || machine->groups_due > machine->now + WARNING_WAIT))
        messages_say_groups(machine);
}

/* Says so, except under --check, which has a table for it. Returns the reason, for the event log. */
static char *tell_of_loss(struct machine *machine, const struct lost_nodes *lost)
{
    const struct loss *loss = &lost->loss;
    uint32_t node = lost->nodes[0];
    bool running = loss->phase == PHASE_RUNNING;
    char *cause = NULL;
    char *text = running                     ? explain_loss(&machine->records, lost)
                 : loss->cause == LOSS_FAULT ? text_copy(loss->words)
                                             : explain_launch(&machine->records, node, loss, &cause);
    bool is_news = machine->plan->command != COMMAND_CHECK && !restart_is_waiting(machine);
    if (is_news && running)
        say_lost(machine, lost);
    else if (is_news)
        say_grouped(machine, node, cause ? cause : text, text, FAILED_LOGIN_WAIT);
    free(cause);
    return text;
}

static enum severity severity_of(const struct machine *machine, uint32_t node, const struct loss *loss)
{
    const struct settings *settings = &machine->plan->settings;
    /* In these modes no rank starts until every node has joined, so all that fail can be found first. */
    bool joins_first = restart_retries_launch(machine) || settings->link == LINK_TCP;
    if (is_check_or_clean(machine) || (joins_first && !machine->records.world_count && node != HEAD))
        return FAIL_AND_GO_ON;
    return loss->phase == PHASE_RUNNING ? FAIL_BY_POLICY : FAIL_AT_LAUNCH;
}

/* `to_blame` is false for a node that was only reached through the lost one. */
static void mark_lost(struct machine *machine, uint32_t node, bool to_blame, const char *reason)
{
    struct records *records = &machine->records;
    set_state(machine, node, NODE_LOST);
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_LOST, .node = node, .text = reason});
    /* A restart can use the hosts that were only cut off, but a spawn in this attempt cannot. */
    if (node != HEAD && (to_blame || machine->plan->settings.on_failure == FAILURE_CONTINUE))
        records->plan->hosts[records->nodes[node].host].lost = true;
}

/* A node that was `still_linked` comes here a second time if its link breaks too. */
static void lose(struct machine *machine, uint32_t node, const struct loss *loss)
{
    struct records *records = &machine->records;
    struct node_record *top = &records->nodes[node];
    struct lost_nodes lost = {.loss = *loss, .nodes = &node, .count = 1};
    bool had_ranks = top->proc_count, news = top->state != NODE_LOST;
    /* A node with another root was started again by the head, and is no longer behind this one. */
    for (uint32_t other = node + 1; other < node + loss->count; other++) {
        had_ranks |= records->nodes[other].proc_count > 0;
        if (records->nodes[other].root == top->root && records->nodes[other].state != NODE_LOST)
            *APPEND(lost.behind, lost.behind_count) = other;
    }
    top->still_linked = loss->cause == LOSS_FAULT;
    top->unfit |= loss->cause == LOSS_FAULT && loss->phase == PHASE_RANKS;
    if (had_ranks && loss->phase == PHASE_RUNNING && !top->still_linked)
        machine->leases_end = GREATER(machine->leases_end,
                                      machine->now + job_time_to_lapse(&machine->attempt->job, loss->count));
    if (!news && !lost.behind_count)
        return;
    char *reason = tell_of_loss(machine, &lost);
    if (news)
        mark_lost(machine, node, true, reason);
    for (size_t i = 0; i < lost.behind_count; i++)
        mark_lost(machine, lost.behind[i], false, reason);
    records->losses++;
    /* A node that cannot be started for a spawn fails only that spawn, and a spare one fails nothing. */
    bool needed =
        had_ranks || !((top->late && loss->phase != PHASE_RUNNING) || (top->spare && records->world_count));
    if (machine->plan->command != COMMAND_CHECK && needed)
        ending_fail(machine, FROM_NODE, STATUS_LOST, severity_of(machine, node, loss));
    ranks_lose(machine, node);
    for (size_t i = 0; i < lost.behind_count; i++)
        ranks_lose(machine, lost.behind[i]);
    free(reason);
    free(lost.behind);
}

void nodes_lost(struct machine *machine, const struct event *event)
{
    const struct records *records = &machine->records;
    struct loss loss = event->loss;
    uint32_t node = event->node, timeout = machine->plan->settings.start_timeout;
    uint32_t count = loss.count = GREATER(LESSER(loss.count, records->node_count - node), 1);
    if (records->nodes[node].state == NODE_LOST && !records->nodes[node].still_linked)
        return;
    if (loss.cause != LOSS_REFUSED && loss.cause != LOSS_LATE) {
        lose(machine, node, &loss);
    } else if (event->direct) {
        /* The nodes that it was to start have not been tried, and may be well. */
        loss.count = 1;
        lose(machine, node, &loss);
        if (count > 1 && !is_ending(machine))
            start_from_head(machine, node + 1, count - 1, timeout);
    } else if (!is_ending(machine)) {
        /* Many small clusters have ssh keys only from the head. */
        if (machine->plan->settings.verbose)
            say(machine, "%s: another node could not log in (%s); trying from here",
                records->hosts[node].name, loss.words);
        start_from_head(machine, node, count, loss.cause == LOSS_LATE ? timeout / 2 : timeout);
    }
}

static void say_joined(struct machine *machine, const struct event *event)
{
    const char *name = machine->records.hosts[event->node].name;
    if (event->joining != JOINED_WITHOUT_TCP)
        say(machine, "%s: %s", name,
            event->joining == JOINED_AGENT ? "the agent is up" : "traffic has moved to TCP");
    else if (machine->plan->settings.link == LINK_AUTO)
        say(machine, "%s: no TCP link (%s); traffic stays on the remote shell", name, event->text);
}

/* A node reports twice: when its agent is up, and when it has connected by TCP or failed to. */
void nodes_joined(struct machine *machine, const struct event *event)
{
    const struct plan *plan = machine->plan;
    struct node_record *node = &machine->records.nodes[event->node];
    bool needs_tcp = plan->settings.link == LINK_TCP;
    node->tcp |= event->joining == JOINED_WITH_TCP;
    if (event->joining == JOINED_AGENT)
        node->greeted_at = machine->now;
    if (plan->settings.verbose)
        say_joined(machine, event);
    if (node->state != NODE_JOINING ||
        (event->joining == JOINED_AGENT && (needs_tcp || plan->command == COMMAND_CHECK)))
        return;
    if (node->tcp || !needs_tcp) {
        set_state(machine, event->node, NODE_UP);
        return;
    }
    char *words = text_format(
        "cannot connect to its parent by TCP: %s; open the firewall, or leave out --link tcp", event->text);
    lose(machine, event->node, &(struct loss){LOSS_FAULT, PHASE_AGENT, 1, 0, words, DETAIL_NONE});
    free(words);
}

void nodes_note(struct machine *machine, const struct event *event)
{
    char *warning = text_format("warning: %s", event->text);
    if (event->level != NOTE_WARNING)
        say(machine, "%s: %s", machine->records.hosts[event->node].name, event->text);
    else if (!machine->plan->settings.quiet)
        say_grouped(machine, event->node, event->text, warning, WARNING_WAIT);
    free(warning);
    if (event->level == NOTE_ERROR)
        ending_fail(machine, FROM_SURVIVOR, STATUS_LOST, FAIL_AND_GO_ON);
}
