/*
 * A model of the agents: logins, routing, acknowledgements and losses, as in src/agent/tree/children.c. Each
 * link has one lane down and two up. A lane keeps its order, but the two overtake each other.
 */
#include <signal.h>
#include <string.h>

#include "tests/simulator/sim.h"
#include "transport.h"

static struct order backlogs[MOST_NODES][MOST_BACKLOG];

static uint32_t beat(void)
{
    return job_beat(&sim.attempt.job);
}

/* When a message that is sent now arrives on a lane. */
static uint64_t arrival(uint64_t *clear)
{
    uint64_t time = sim.now + delay();
    return *clear = GREATER(*clear, time);
}

static bool is_child(uint32_t node, uint32_t parent)
{
    return node != HEAD && sim.agents[node].link != NO_LINK && sim.agents[node].parent == parent;
}

bool tree_reaches(uint32_t node)
{
    const struct sim_agent *agent = &sim.agents[node];
    return node == HEAD || (agent->life == AGENT_RUNNING && agent->link == LINKED && !agent->cut &&
                            !agent->mute && !agent->no_shell && tree_reaches(agent->parent));
}

static void acknowledge(uint32_t node, uint32_t tag)
{
    if (tag && !--sim.agents[node].acks_awaited[tag])
        tree_report(node, (struct event){EVENT_ACK, .tag = tag});
}

static void settle_tag(struct sim_agent *child, uint32_t tag)
{
    if (!(child->tags_owed >> tag & 1))
        return;
    child->tags_owed &= ~(1ULL << tag);
    acknowledge(child->parent, tag);
}

void tree_check_done(uint32_t node)
{
    struct sim_agent *agent = &sim.agents[node];
    bool children = false;
    for (uint32_t child = 1; child < MOST_NODES; child++)
        children |= is_child(child, node);
    if (agent->life != AGENT_RUNNING || agent->done || !agent->ending || children || agent->keeper_owes ||
        ranks_alive_on(node))
        return;
    agent->done = true;
    tree_report(node, (struct event){.kind = EVENT_TREE_DONE});
}

static void shell_exits(struct step *step)
{
    struct sim_agent *child = &sim.agents[step->who];
    if (child->link != LEAVING || sim.now < child->clean_at)
        return;
    child->link = NO_LINK;
    tree_check_done(child->parent);
}

/* The parent reads the lanes to their end, and waits for as long as the subtree `needs`. */
static void let_go(uint32_t node, uint64_t needs)
{
    struct sim_agent *child = &sim.agents[node];
    uint64_t read_at = arrival(&child->up_clear[LANE_ORDERS]);
    child->link = LEAVING;
    child->clean_at = GREATER(read_at, sim.now + needs);
    at(child->clean_at, (struct step){shell_exits, .who = node});
    for (uint32_t tag = 1; child->tags_owed; tag++)
        settle_tag(child, tag);
}

static void drop_routes(uint32_t parent, uint32_t child, uint32_t first, uint32_t count)
{
    for (uint32_t node = first; node < first + count; node++)
        if (sim.agents[parent].route[node] == child)
            sim.agents[parent].route[node] = 0;
}

static void report_loss(uint32_t node, enum loss_cause cause, enum phase phase)
{
    const struct sim_agent *child = &sim.agents[node];
    struct loss loss = {cause, phase, child->count, NODE_TIMEOUT, "", DETAIL_NONE};
    drop_routes(child->parent, node, node, child->count);
    tree_report(child->parent,
                (struct event){EVENT_NODE_LOST, node, .loss = loss, .direct = child->parent == HEAD});
}

static void report_arrives(struct step *step)
{
    struct sim_agent *child = &sim.agents[step->who];
    const struct event *event = &step->event;
    bool lane_works = !child->cut && !child->mute && !(child->no_shell && step->order.first == LANE_ORDERS);
    if (child->link < LINKED || !lane_works || sim.agents[child->parent].life != AGENT_RUNNING)
        return;
    if (event->kind == EVENT_NODE_LOST && event->loss.cause != LOSS_FAULT)
        drop_routes(child->parent, step->who, event->node, event->loss.count);
    if (event->kind == EVENT_ACK)
        settle_tag(child, event->tag);
    else if (event->kind != EVENT_TREE_DONE)
        tree_report(child->parent, *event);
    else if (child->link == LEAVING || !child->no_shell)
        let_go(step->who, 0);
}

void tree_report(uint32_t node, struct event event)
{
    struct sim_agent *agent = &sim.agents[node];
    bool traffic = event.kind == EVENT_RANK_STARTED || event.kind == EVENT_RANK_ENDED ||
                   event.kind == EVENT_RANK_ABORTED || event.kind == EVENT_SLOW_BARRIER ||
                   event.kind == EVENT_TREE_DONE;
    enum lane lane = traffic && agent->tcp && sim.plan.settings.link == LINK_TCP ? LANE_TRAFFIC : LANE_ORDERS;
    if (node == HEAD)
        give_event(event);
    else if (agent->life == AGENT_RUNNING && (!agent->alone || event.kind == EVENT_TREE_DONE))
        at(arrival(&agent->up_clear[lane]), (struct step){report_arrives, node, {.first = lane}, event});
}

static void order_arrives(struct step *step)
{
    const struct sim_agent *agent = &sim.agents[step->who];
    /* The survey is too short for a fault at a random time to meet it often. */
    if (step->order.type == MSG_SURVEY && chance(sim.trouble))
        tree_random_fault(step);
    if (agent->life == AGENT_RUNNING && !agent->cut && !agent->no_shell && !agent->alone)
        tree_obey(step->who, step->order);
}

/* Returns how many acknowledgements it adds. */
static uint8_t send_down(uint32_t node, struct order order)
{
    struct sim_agent *child = &sim.agents[node];
    if (child->link == LINKED) {
        at(arrival(&child->down_clear), (struct step){order_arrives, node, .order = order});
    } else if (child->link == LOGGING_IN) {
        require(child->backlog_size < MOST_BACKLOG, "the simulator has no room for another order");
        backlogs[node][child->backlog_size++ % MOST_BACKLOG] = order;
    } else {
        return 0;
    }
    child->tags_owed |= order.tag ? 1ULL << order.tag : 0;
    return 1;
}

static void keeper_acknowledges(struct step *step)
{
    sim.agents[step->who].keeper_owes--;
    acknowledge(step->who, step->order.tag);
    tree_check_done(step->who);
}

static void give_up_logins(struct step *step)
{
    for (uint32_t child = 1; child < MOST_NODES; child++)
        if (is_child(child, step->who) && sim.agents[child].link == LOGGING_IN)
            let_go(child, 0);
}

void tree_obey(uint32_t node, struct order order)
{
    struct sim_agent *agent = &sim.agents[node];
    bool all = order.node == ALL_NODES, here = all || order.node == node;
    uint8_t awaited = 1;
    for (uint32_t child = 1; child < MOST_NODES; child++)
        if (is_child(child, node) && (all || (!here && agent->route[order.node] == child)))
            awaited += send_down(child, order);
    agent->acks_awaited[order.tag] = awaited;
    agent->keeper_owes += order.tag != 0;
    if (here && order.type == MSG_END) {
        agent->ending = true;
        after(order.second, give_up_logins, node);
    }
    if (here)
        ranks_obey(node, order);
    if (order.tag)
        at(sim.now + (here ? delay() : 0), (struct step){keeper_acknowledges, node, .order = order});
    tree_check_done(node);
}

static void dials(struct step *step)
{
    struct sim_agent *agent = &sim.agents[step->who];
    agent->tcp = sim.plan.settings.link != LINK_SSH && !chance(sim.trouble);
    tree_report(step->who, (struct event){EVENT_NODE_JOINED, step->who, .text = "Connection refused",
                                          .joining = agent->tcp ? JOINED_WITH_TCP : JOINED_WITHOUT_TCP});
}

static bool is_logging_in(uint32_t node)
{
    return sim.agents[node].link == LOGGING_IN && sim.agents[sim.agents[node].parent].life == AGENT_RUNNING;
}

static void login_fails(struct step *step)
{
    struct sim_agent *child = &sim.agents[step->who];
    if (!is_logging_in(step->who))
        return;
    trace("fault: node %u cannot log in to node %u", child->parent, step->who);
    sim.faults++;
    child->link = NO_LINK;
    report_loss(step->who, step->order.first, PHASE_LOGIN);
    for (uint32_t tag = 1; child->tags_owed; tag++)
        settle_tag(child, tag);
    tree_check_done(child->parent);
}

static void login_succeeds(struct step *step)
{
    uint32_t node = step->who;
    struct sim_agent *agent = &sim.agents[node];
    if (!is_logging_in(node))
        return;
    if (sim.agents[agent->parent].ending) {
        let_go(node, 0);
        return;
    }
    agent->link = LINKED;
    agent->life = AGENT_RUNNING;
    for (size_t i = 0; i < agent->backlog_size; i++)
        send_down(node, backlogs[node][i]);
    tree_report(node, (struct event){EVENT_NODE_JOINED, node, .joining = JOINED_AGENT, .text = ""});
    after(delay(), dials, node);
    tree_start_nodes(node, node + 1, agent->count - 1, sim.plan.settings.fanout);
}

void tree_start_nodes(uint32_t parent, uint32_t first, uint32_t count, uint32_t fanout)
{
    uint32_t parts = LESSER(count, fanout);
    for (uint32_t i = 0, node = first; i < parts; i++) {
        uint32_t size = count / parts + (i < count % parts);
        require(sim.agents[node].life == AGENT_ABSENT && sim.agents[node].link == NO_LINK,
                "node %u gets two agents", node);
        sim.agents[node] =
            (struct sim_agent){.wrote_at = NEVER, .link = LOGGING_IN, .parent = parent, .count = size};
        for (uint32_t below = node; below < node + size; below++)
            sim.agents[parent].route[below] = node;
        if (!chance(parent == HEAD ? sim.trouble / 2 : sim.trouble))
            after(10 + delay(), login_succeeds, node);
        else if (chance(70))
            at(sim.now + delay(), (struct step){login_fails, node, .order.first = LOSS_REFUSED});
        else
            at(sim.now + START_TIMEOUT, (struct step){login_fails, node, .order.first = LOSS_LATE});
        node += size;
    }
}

static void parent_notices(struct step *step)
{
    const struct sim_agent *child = &sim.agents[step->who];
    if (child->link != LINKED || sim.agents[child->parent].life != AGENT_RUNNING)
        return;
    const struct job *job = &sim.attempt.job;
    uint64_t needs = job_time_to_end(job, child->count);
    if (step->order.first == LOSS_SILENT && child->tcp && (child->cut || child->mute) && child->count == 1)
        needs = 0;
    else if (step->order.first == LOSS_SILENT)
        needs = job_time_to_end_in_silence(job, child->count) - NODE_TIMEOUT;
    report_loss(step->who, step->order.first, PHASE_RUNNING);
    let_go(step->who, needs);
}

static void child_notices(struct step *step)
{
    struct sim_agent *agent = &sim.agents[step->who];
    if (agent->life != AGENT_RUNNING || agent->alone)
        return;
    agent->alone = true;
    /* MSG_LEAVING */
    if (!agent->cut && !agent->mute)
        at(arrival(&agent->up_clear[agent->tcp]),
           (struct step){parent_notices, step->who, .order.first = LOSS_CLOSED});
    tree_obey(step->who, (struct order){MSG_END, ALL_NODES, .first = SIGTERM});
}

/* Each end counts its silence from the last heartbeat that it heard, and looks once in each beat. */
static uint32_t time_to_notice(void)
{
    return NODE_TIMEOUT - beat() + pick(2 * beat());
}

static void cut_link(uint32_t node)
{
    sim.agents[node].cut = true;
    at(sim.now + time_to_notice(), (struct step){parent_notices, node, .order.first = LOSS_SILENT});
    after(time_to_notice(), child_notices, node);
}

/* It hears one more heartbeat, before the parent's kernel stops sending for want of acknowledgements. */
static void cut_one_way(uint32_t node)
{
    sim.agents[node].mute = true;
    at(sim.now + time_to_notice(), (struct step){parent_notices, node, .order.first = LOSS_SILENT});
    after(beat() + time_to_notice(), child_notices, node);
}

static void kill_shell(uint32_t node)
{
    struct sim_agent *agent = &sim.agents[node];
    agent->no_shell = true;
    at(sim.now + delay(), (struct step){parent_notices, node, .order.first = LOSS_CLOSED});
    after(agent->cut || agent->mute ? time_to_notice() : delay(), child_notices, node);
}

static void keeper_notices(struct step *step)
{
    bool restarts = sim.plan.settings.on_failure == FAILURE_RESTART;
    ranks_obey(step->who, (struct order){MSG_END, ALL_NODES, .first = restarts ? SIGKILL : SIGTERM});
}

/* Its links stay open. Its keeper ends the ranks, and then kills it. */
static void freeze_agent(uint32_t node)
{
    sim.agents[node].life = AGENT_DEAD;
    after(job_lease(&sim.attempt.job) + pick(beat()), keeper_notices, node);
    at(sim.now + time_to_notice(), (struct step){parent_notices, node, .order.first = LOSS_SILENT});
    for (uint32_t child = 1; child < MOST_NODES; child++)
        if (is_child(child, node))
            after(time_to_notice(), child_notices, child);
}

static void power_off(uint32_t node)
{
    sim.agents[node].life = AGENT_DEAD;
    ranks_vanish(node);
    cut_link(node);
    for (uint32_t child = 1; child < MOST_NODES; child++)
        if (is_child(child, node) && sim.agents[child].link != LOGGING_IN)
            cut_link(child);
}

/* Its keeper ends the ranks, and its links close. */
static void kill_agent(uint32_t node)
{
    struct sim_agent *agent = &sim.agents[node];
    agent->life = AGENT_DEAD;
    ranks_obey(node, (struct order){MSG_END, ALL_NODES, .first = SIGTERM});
    if (!agent->cut && !agent->mute)
        at(arrival(&agent->up_clear[LANE_ORDERS]),
           (struct step){parent_notices, node, .order.first = LOSS_CLOSED});
    for (uint32_t child = 1; child < MOST_NODES; child++)
        if (is_child(child, node) && !sim.agents[child].cut)
            at(arrival(&sim.agents[child].down_clear), (struct step){child_notices, .who = child});
}

static void report_fault(uint32_t node, enum phase phase, const char *words)
{
    sim.agents[node].faulty = true;
    tree_report(node,
                (struct event){EVENT_NODE_LOST, node, .loss = {LOSS_FAULT, phase, 1, 0, words, DETAIL_NONE}});
}

static void kill_keeper(uint32_t node)
{
    sim.agents[node].keeper_dead = true;
    ranks_vanish(node);
    report_fault(node, PHASE_RUNNING, "its keeper was killed");
    tree_check_done(node);
}

static void hang_in_file_system(uint32_t node)
{
    report_fault(node, PHASE_RANKS, "still starting ranks");
}

void tree_random_fault(struct step *step)
{
    static const struct {
        const char *name;
        void (*strike)(uint32_t node);
        bool spares_head;
    } faults[] = {{"is cut off", cut_link, true},
                  {"can no longer send", cut_one_way, true},
                  {"loses its remote shell", kill_shell, true},
                  {"has its agent frozen", freeze_agent, true},
                  {"loses power", power_off, true},
                  {"loses its agent", kill_agent, true},
                  {"loses its keeper", kill_keeper, false},
                  {"hangs in a file system", hang_in_file_system, false}};
    /* Half of them hit the same node again. */
    uint32_t node = (chance(50) ? step->who : pick(MOST_NODES)) % sim.records->node_count,
             kind = pick(COUNT(faults));
    const struct sim_agent *agent = &sim.agents[node];
    if (agent->life != AGENT_RUNNING || agent->done || (node == HEAD && faults[kind].spares_head))
        return;
    trace("fault: node %u %s", node, faults[kind].name);
    sim.faults++;
    faults[kind].strike(node);
}
