/* A model of each node's keeper and ranks. A rank acts at random moments until it ends or is told to. */
#include <signal.h>

#include "tests/simulator/sim.h"

enum { MOST_SPAWNS = 3, LIBRARY_CODE = 674876943 };

static bool is_alive(const struct sim_rank *rank)
{
    return rank->state != RANK_UNKNOWN && rank->state != RANK_ENDED;
}

bool ranks_alive_on(uint32_t node)
{
    for (uint32_t proc = 0; proc < sim.records->rank_count; proc++)
        if (sim.ranks[proc].node == node && is_alive(&sim.ranks[proc]))
            return true;
    return false;
}

void ranks_vanish(uint32_t node)
{
    for (uint32_t proc = 0; proc < sim.records->rank_count; proc++)
        if (sim.ranks[proc].state != RANK_UNKNOWN && sim.ranks[proc].node == node)
            sim.ranks[proc].state = RANK_ENDED;
}

static void report_exit(uint32_t proc, struct rank_exit exit)
{
    struct sim_rank *rank = &sim.ranks[proc];
    rank->state = RANK_ENDED;
    tree_report(rank->node, (struct event){EVENT_RANK_ENDED, rank->node, proc, .exit = exit});
    tree_check_done(rank->node);
}

static void reaped(struct step *step)
{
    if (sim.ranks[step->who].state == RANK_DYING)
        report_exit(step->who, sim.ranks[step->who].exit);
}

static void die(uint32_t proc, struct rank_exit exit, uint32_t milliseconds)
{
    sim.ranks[proc].state = RANK_DYING;
    sim.ranks[proc].exit = exit;
    after(milliseconds, reaped, proc);
}

/* MPICH exits by itself after an abort; Open MPI waits to be killed. */
static void call_abort(uint32_t proc, int32_t code)
{
    struct sim_rank *rank = &sim.ranks[proc];
    rank->aborted = true;
    tree_report(rank->node,
                (struct event){EVENT_RANK_ABORTED, rank->node, proc, .exit = {EXIT_ABORT, code, .text = ""}});
    if (chance(50))
        die(proc, (struct rank_exit){EXIT_CODE, code & 255, .text = ""}, delay());
}

static void peer_notices(struct step *step)
{
    const struct sim_rank *peer = &sim.ranks[step->who];
    if (peer->state == RANK_RUNNING && !peer->aborted)
        call_abort(step->who, LIBRARY_CODE + (int32_t)pick(3));
}

static void crash(uint32_t proc)
{
    static const struct rank_exit exits[] = {
        {EXIT_CODE, 3, .text = ""}, {EXIT_SIGNAL, SIGSEGV, .text = "SEGV"}, {EXIT_UNFINISHED, 0, .text = ""}};
    trace("fault: proc %u crashes", proc);
    sim.faults++;
    die(proc, exits[pick(COUNT(exits))], delay());
    while (chance(50))
        after(delay(), peer_notices, pick(sim.records->rank_count));
}

/* The rank waits for MSG_SPAWNED, which carries its proc as the ticket. job.c adds the request. */
static void spawn(uint32_t proc)
{
    uint32_t node = sim.ranks[proc].node;
    sim.spawns++;
    tree_report(node, (struct event){EVENT_SPAWN, node, proc, .tag = proc});
}

static void act(struct step *step)
{
    uint32_t proc = step->who, node = sim.ranks[proc].node;
    struct sim_rank *rank = &sim.ranks[proc];
    rank->paused = sim.agents[node].suspended;
    if (rank->state != RANK_RUNNING || rank->paused || rank->aborted)
        return;
    if (chance(sim.trouble / 2)) {
        if (chance(70))
            crash(proc);
        else
            call_abort(proc, chance(25) ? LIBRARY_CODE : (int32_t)pick(3) * 21);
    } else if (sim.spawns < MOST_SPAWNS && chance(8)) {
        spawn(proc);
    } else if (chance(50)) {
        die(proc, (struct rank_exit){EXIT_CODE, 0, .text = ""}, delay());
    } else {
        judge_rank_writes();
        sim.agents[node].wrote_at = sim.now;
        if (chance(3))
            tree_report(node, (struct event){EVENT_SLOW_BARRIER, .node = node});
        if (chance(3))
            tree_report(node, (struct event){EVENT_NOTE, node, .level = NOTE_WARNING, .text = "a warning"});
        after(chance(10) ? HOUR : pick(2000), act, proc);
    }
}

static void start(struct step *step)
{
    uint32_t proc = step->who, node = sim.ranks[proc].node;
    if (sim.ranks[proc].state != RANK_STARTING)
        return;
    if (chance(sim.trouble / (sim.records->ranks[proc].world ? 1 : 8))) {
        report_exit(proc, (struct rank_exit){EXIT_UNSTARTED, STATUS_NOT_FOUND, .text = "cannot run app"});
        return;
    }
    require(!sim.attempt.job.staged || sim.agents[node].has_files || sim.agents[node].faulty,
            "proc %u starts without the files of --stage", proc);
    require(!sim.attempt.job.exports.count || sim.agents[node].has_view || sim.agents[node].faulty,
            "proc %u starts without the files of --share", proc);
    require(!sim.over || !tree_reaches(node), "proc %u starts after the attempt is over", proc);
    sim.ranks[proc].state = RANK_RUNNING;
    sets_node_holds(node);
    tree_report(node, (struct event){EVENT_RANK_STARTED, node, proc, .pid = 1000 + (pid_t)proc});
    after(pick(2000), act, proc);
}

static void add_world(uint32_t node, uint32_t index)
{
    struct sim_agent *agent = &sim.agents[node];
    const struct world *world = sim.records->worlds[index];
    require(index == agent->worlds, "node %u gets world %u in place of %u", node, index, agent->worlds);
    judge_node_gets_world(node, index);
    agent->worlds++;
    for (uint32_t rank = 0; rank < world->size; rank++) {
        uint32_t proc = world->first + rank;
        if (world->nodes[rank] != node || agent->ending || agent->keeper_dead)
            continue;
        require(sim.ranks[proc].state == RANK_UNKNOWN, "proc %u starts twice", proc);
        sim.ranks[proc] = (struct sim_rank){RANK_STARTING, .node = node};
        after(delay(), start, proc);
    }
}

/* A process that is stuck in the kernel runs no more, so it does not count as alive here. */
static void outlives_kill(struct step *step)
{
    uint32_t node = sim.ranks[step->who].node;
    if (sim.ranks[step->who].state != RANK_DYING)
        return;
    tree_report(node,
                (struct event){EVENT_NOTE, node, .level = NOTE_ERROR, .text = "a process outlived SIGKILL"});
    sim.ranks[step->who].state = RANK_ENDED;
    tree_check_done(node);
}

static void end_rank(uint32_t proc, int number, bool job_ends)
{
    struct sim_rank *rank = &sim.ranks[proc];
    bool stubborn = number != SIGKILL && chance(20);
    struct rank_exit killed = {EXIT_SIGNAL, SIGKILL, "KILL", .told = job_ends},
                     handled = {EXIT_CODE, 2, "", .told = job_ends};
    if (rank->state == RANK_STARTING && job_ends && chance(50)) {
        rank->state = RANK_ENDED;
    } else if (rank->state == RANK_STARTING) {
        report_exit(proc, (struct rank_exit){EXIT_UNSTARTED, STATUS_LOST, .text = "cancelled"});
    } else if (rank->state == RANK_RUNNING && job_ends && chance(sim.trouble / 10)) {
        rank->state = RANK_DYING;
        after(sim.plan.settings.grace, outlives_kill, proc);
    } else if (rank->state == RANK_RUNNING) {
        die(proc, stubborn || number == SIGKILL ? killed : handled,
            stubborn ? sim.plan.settings.grace : delay());
    }
}

static void take_spawn_answer(uint32_t proc, uint32_t world)
{
    sim.sights[world ? SAW_SPAWN : SAW_REFUSED_SPAWN]++;
    for (uint32_t node = 0; world && node < sim.records->node_count; node++)
        require(!tree_reaches(node) || sim.records->nodes[node].late || sim.agents[node].worlds > world,
                "a spawn returns before node %u knows of world %u", node, world);
    after(delay(), act, proc);
}

static void answer(uint32_t node, struct order order)
{
    uint64_t wrote_at = sim.agents[node].wrote_at;
    uint32_t silence = wrote_at == NEVER ? INT32_MAX : (uint32_t)LESSER(sim.now - wrote_at, INT32_MAX);
    bool has_row = order.type == MSG_PS || order.type == MSG_STDIN || order.type == MSG_MISSING_RANKS ||
                   order.type == MSG_STACKS || order.type == MSG_SURVEY || order.type == MSG_SILENCE;
    if (has_row)
        tree_report(node, (struct event){EVENT_ROW, node, .tag = order.tag, .order = order.type,
                                         .status = (int)(order.type == MSG_SILENCE ? silence : order.first)});
}

void ranks_obey(uint32_t node, struct order order)
{
    struct sim_agent *agent = &sim.agents[node];
    if (order.type == MSG_WORLD)
        add_world(node, order.first);
    if (order.type == MSG_SPAWNED)
        take_spawn_answer(order.first, order.second);
    if (order.type == MSG_SUSPEND && agent->suspended != order.first) {
        agent->suspended = order.first;
        agent->wrote_at += agent->suspended || agent->wrote_at == NEVER ? 0 : sim.now - agent->suspended_at;
        agent->suspended_at = sim.now;
    }
    if (order.type == MSG_STAGE)
        agent->has_files = true;
    if (order.type == MSG_MOUNT) {
        require(!agent->has_view, "node %u mounts twice", node);
        agent->has_view = true;
        sim.sights[SAW_MOUNT_FOR_SPAWN] += sim.records->world_count > 0;
    }
    require(order.type != MSG_STAGE || !agent->has_view, "the view of node %u lacks the staged files", node);
    if (order.type == MSG_END && !agent->done && chance(sim.trouble / 16))
        tree_report(
            node, (struct event){EVENT_NOTE, node, .level = NOTE_ERROR, .text = "a daemon outlived SIGKILL"});
    if (order.type == MSG_DEAD)
        agent->dead |= 1U << order.first;
    if (order.tag)
        answer(node, order);
    for (uint32_t proc = 0; proc < sim.records->rank_count; proc++) {
        struct sim_rank *rank = &sim.ranks[proc];
        if (rank->state == RANK_UNKNOWN || rank->node != node)
            continue;
        if (order.type == MSG_END)
            end_rank(proc, (int)order.first, true);
        if (order.type == MSG_CANCEL && proc - order.first < order.second)
            end_rank(proc, SIGKILL, false);
        if (rank->paused && !agent->suspended) {
            rank->paused = false;
            after(delay(), act, proc);
        }
    }
}
