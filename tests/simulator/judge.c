/*
 * What must hold for every schedule. The judge sees the events and the effects, and keeps its own account of
 * the job from them and from the manual's rules.
 */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "coordinator/state.h"
#include "tests/simulator/sim.h"

/* Milliseconds in which an order crosses the deepest tree, with a login on each level. */
enum { SETTLED = MOST_NODES * (START_TIMEOUT + 2 * SLOWEST) };

enum reason { NONE, LIBRARY_ABORT, USER_ABORT, RANK, NODE, STALL, SIGNAL, FETCH, SURVIVOR };

static struct {
    enum reason reason;
    int status;
    char *must_say; /* a part of the message that explains the status */
    struct buffer said;
    bool began, ending, tree_done, draining, drained, must_end, by_user, hopeless, front_stopped, front_gone;
    bool lost_running;                    /* the node of the last loss had been running */
    bool may_stop_fetch, must_stop_fetch; /* for the event at hand */
    bool stdin_unkept, lost_any;
    uint32_t unfit_nodes;
    bool paused; /* for a set */
    uint64_t by_user_at, waited, left_at;
    uint32_t exits, last_entries, callers, hosts_lost_before;
    bool suspended, timed_out, stalled, slots_released;
    uint64_t end_by;               /* while stacks are taken; else 0 */
    uint64_t active_at;            /* the last output, start of a world, or resumption */
    uint64_t wrote_at[MOST_NODES]; /* when the nodes were last asked for their silence */
    uint32_t survey_tag, dead, dead_before_world[MOST_PROCS];
    bool in_survey_answer;
    uint64_t suspended_at, resumed_at, time_left, clock_read_at;
    bool lost[MOST_NODES], must_be_lost[MOST_NODES], must_be_named[MOST_NODES];
    struct {
        bool started, ended, failed, cancelled, declared_dead, library_aborted;
    } procs[MOST_PROCS];
} judge;

const char *const event_names[EVENT_KINDS] = {
    [EVENT_NODE_JOINED] = "node joined",
    [EVENT_NODE_LOST] = "node lost",
    [EVENT_NOTE] = "note",
    [EVENT_RANK_STARTED] = "rank started",
    [EVENT_RANK_ENDED] = "rank ended",
    [EVENT_RANK_ABORTED] = "rank aborted",
    [EVENT_LEFT_BARRIER] = "left a barrier",
    [EVENT_SLOW_BARRIER] = "slow barrier",
    [EVENT_SPAWN] = "spawn",
    [EVENT_ROW] = "row",
    [EVENT_ACK] = "ack",
    [EVENT_TREE_DONE] = "tree done",
    [EVENT_END] = "the user ends the job",
    [EVENT_SUSPEND] = "--suspend",
    [EVENT_RESUME] = "--resume",
    [EVENT_STDIN] = "stdin",
    [EVENT_STDIN_UNKEPT] = "stdin is not kept",
    [EVENT_FRONT_STOPPED] = "front stopped",
    [EVENT_FRONT_RESUMED] = "front resumed",
    [EVENT_FRONT_DRAINED] = "front drained",
    [EVENT_FRONT_GONE] = "front gone",
    [EVENT_ORDER] = "a client's order",
    [EVENT_FILES_SENT] = "files sent",
    [EVENT_FETCH_NOW] = "--fetch-now",
    [EVENT_RESULTS_HELD] = "results held",
    [EVENT_SET_ARRIVED] = "set arrived",
    [EVENT_SET_OVER] = "set over",
    [EVENT_RESULTS_LEFT] = "results left",
    [EVENT_FETCH_DONE] = "fetch done",
    [EVENT_QUERY_DONE] = "query done",
    [EVENT_TIMEOUT] = "timeout",
    [EVENT_TICK] = "tick",
};

static const char *const message_names[MSG_COUNT] = {
    [MSG_WORLD] = "WORLD",
    [MSG_CANCEL] = "CANCEL",
    [MSG_SUSPEND] = "SUSPEND",
    [MSG_END] = "END",
    [MSG_STDIN] = "STDIN",
    [MSG_STAGE] = "STAGE",
    [MSG_MOUNT] = "MOUNT",
    [MSG_DEAD] = "DEAD",
    [MSG_SPAWNED] = "SPAWNED",
    [MSG_PS] = "PS",
    [MSG_MISSING_RANKS] = "MISSING_RANKS",
    [MSG_CHECK] = "CHECK",
    [MSG_SURVEY] = "SURVEY",
    [MSG_SILENCE] = "SILENCE",
    [MSG_STACKS] = "STACKS",
    [MSG_FRONT_WANT_STDIN] = "WANT_STDIN",
    [MSG_FRONT_HURRY] = "HURRY",
    [MSG_FRONT_DRAIN] = "DRAIN",
};

static bool policy_is(enum on_failure policy)
{
    return sim.plan.command == COMMAND_RUN && sim.plan.settings.on_failure == policy;
}

static uint32_t hosts_lost(void)
{
    uint32_t count = 0;
    for (uint32_t host = 0; host < sim.plan.host_count; host++)
        count += sim.plan.hosts[host].lost;
    return count;
}

void judge_begin_attempt(void)
{
    bool first = !sim.attempt.job.attempt && !hosts_lost() && !sim.attempt.waiting;
    bool restarted = !first && judge.began;
    uint64_t time_left = first ? sim.plan.timeout : judge.time_left;
    uint64_t waited = first || restarted ? 0 : judge.waited + judge.left_at;
    require(!restarted || hosts_lost() <= judge.unfit_nodes, "a restart does not try every host again");
    sim.sights[SAW_HOST_TRIED_AGAIN] += restarted && judge.lost_any;
    memset(&judge, 0, sizeof judge);
    judge.time_left = time_left;
    judge.waited = waited;
    judge.suspended = sim.attempt.suspended;
    judge.hosts_lost_before = hosts_lost();
}

static uint64_t longest_wait(void)
{
    return sim.plan.host_wait_given || sim.attempt.job.attempt ? sim.plan.host_wait : 0;
}

static bool restart_due(void)
{
    bool retries = policy_is(FAILURE_RESTART) || judge.waited < longest_wait();
    return !judge.by_user && !judge.hopeless && !judge.draining && judge.reason != SURVIVOR &&
           (judge.began ? policy_is(FAILURE_RESTART) && sim.attempt.job.attempt < sim.plan.restarts
                        : retries && !judge.lost[HEAD]);
}

/* "The first failure decides", and its exceptions. It takes `must_say`. */
static void weigh(enum reason reason, int status, char *must_say)
{
    bool aborted = judge.reason == LIBRARY_ABORT || judge.reason == USER_ABORT;
    bool overtaken = judge.reason == LIBRARY_ABORT && reason == RANK;
    sim.sights[SAW_OVERTAKEN_CRASH] += overtaken;
    if (!judge.reason || overtaken || (aborted && reason == NODE) || (reason == SIGNAL && restart_due()) ||
        ((reason == FETCH || reason == STALL) && judge.reason < reason) || reason == SURVIVOR) {
        judge.reason = reason;
        judge.status = status;
        free(judge.must_say);
        judge.must_say = must_say;
    } else {
        free(must_say);
    }
}

static char *name_of(uint32_t proc)
{
    const struct rank_record *rank = &sim.records->ranks[proc];
    const char *host = sim.records->hosts[rank->node].name;
    return rank->world ? text_format("rank %u of spawned world %u on %s", rank->rank, rank->world, host)
                       : text_format("rank %u on %s", rank->rank, host);
}

static void rank_fails(uint32_t proc, int status)
{
    judge.procs[proc].failed = true;
    judge.must_end |= !policy_is(FAILURE_CONTINUE);
    weigh(RANK, status, name_of(proc));
}

static void judge_exit(const struct event *event)
{
    const struct rank_exit *exit = &event->exit;
    int status = exit->kind == EXIT_SIGNAL       ? 128 + exit->code
                 : exit->kind == EXIT_UNFINISHED ? 1
                                                 : exit->code;
    bool unstarted = exit->kind == EXIT_UNSTARTED, spawned = sim.records->ranks[event->proc].world;
    bool by_itself = !exit->told && !unstarted && !judge.procs[event->proc].library_aborted;
    if (!status || judge.procs[event->proc].cancelled || (unstarted && spawned))
        return;
    if (!judge.ending || (by_itself && judge.reason == LIBRARY_ABORT))
        rank_fails(event->proc, status);
    judge.hopeless |= unstarted && !judge.ending;
}

static void judge_abort(const struct event *event)
{
    int code = event->exit.code;
    judge.procs[event->proc].library_aborted = code > 255;
    if (judge.ending || judge.procs[event->proc].cancelled)
        return;
    judge.must_end = true;
    weigh(code > 255 ? LIBRARY_ABORT : USER_ABORT, code & 255 ? code & 255 : 1, name_of(event->proc));
}

static void judge_loss(const struct event *event)
{
    bool login = event->loss.cause == LOSS_REFUSED || event->loss.cause == LOSS_LATE;
    sim.sights[SAW_LOGIN_TAKEN_OVER] += login && !event->direct && !judge.ending;
    sim.sights[SAW_LOST_SUBTREE] += !login && event->loss.count > 1;
    sim.sights[SAW_LOSS_IN_SURVEY] += judge.survey_tag > 0;
    judge.unfit_nodes += event->loss.cause == LOSS_FAULT && event->loss.phase == PHASE_RANKS;
    judge.lost_running = event->loss.phase == PHASE_RUNNING;
    if (login && !event->direct)
        return;
    bool told = sim.attempt.waiting && judge.waited < longest_wait() && !judge.began;
    judge.must_be_named[event->node] |=
        !judge.lost[event->node] && sim.plan.command != COMMAND_CHECK && !told;
    judge.must_be_lost[event->node] = true;
}

static void user_ends(int status, const char *must_say)
{
    weigh(SIGNAL, status, must_say ? text_copy(must_say) : NULL);
    judge.by_user_at = judge.by_user ? judge.by_user_at : sim.now;
    judge.by_user = judge.must_end = true;
}

/* The first signal to a running job spares the fetch, as does --timeout. A later one stops it. */
static void judge_signal(const struct event *event)
{
    enum { HUMAN = 100 }; /* milliseconds between two signals that are meant as two */
    bool deliberate = !judge.by_user || sim.now - judge.by_user_at >= HUMAN;
    judge.may_stop_fetch = sim.plan.settings.fetch && (judge.front_gone || (judge.ending && !event->unasked));
    judge.must_stop_fetch = judge.may_stop_fetch && (judge.front_gone || deliberate);
}

static void judge_results(const struct event *event)
{
    if (judge.front_gone)
        return;
    sim.sights[SAW_RESULTS_LEFT]++;
    weigh(FETCH, STATUS_LOST, text_copy(event->text));
    judge.hopeless |= !judge.lost[event->node];
}

static void read_clock(void)
{
    if (!judge.suspended && !judge.paused)
        judge.time_left -= LESSER(judge.time_left, sim.now - judge.clock_read_at);
    judge.clock_read_at = sim.now;
}

/* A long suspension has reached every node that can be reached, however late it joined. */
static void set_suspended(bool suspended)
{
    bool settled = judge.suspended && !judge.ending && sim.now - judge.suspended_at > SETTLED;
    sim.sights[SAW_SUSPENSION] += settled;
    for (uint32_t node = 0; settled && node < sim.records->node_count; node++)
        require(!tree_reaches(node) || sim.agents[node].suspended, "node %u runs in a suspended job", node);
    judge.suspended_at = suspended == judge.suspended ? judge.suspended_at : sim.now;
    if (judge.suspended && !suspended)
        judge.active_at = judge.resumed_at = sim.now;
    judge.suspended = suspended;
}

void judge_event(const struct event *event)
{
    trace("%s: node %d, proc %u, tag %u", event_names[event->kind], (int)event->node, event->proc,
          event->tag);
    judge.callers += event->callback.done != NULL;
    if (sim.over)
        return;
    read_clock();
    judge.lost_running = judge.may_stop_fetch = false;
    judge.in_survey_answer = event->kind == EVENT_ACK && event->tag == judge.survey_tag;
    judge.survey_tag = judge.in_survey_answer ? 0 : judge.survey_tag;
    bool counts = !judge.lost[event->node % MOST_NODES];
    if (event->kind == EVENT_RANK_ENDED && counts) {
        judge_exit(event);
    } else if (event->kind == EVENT_RANK_ABORTED && counts) {
        judge_abort(event);
    } else if (event->kind == EVENT_LEFT_BARRIER) {
        if (!judge.ending && !judge.procs[event->proc].cancelled && !judge.procs[event->proc].failed)
            rank_fails(event->proc, 1);
    } else if (event->kind == EVENT_NODE_LOST) {
        judge_loss(event);
    } else if (event->kind == EVENT_NOTE && event->level == NOTE_ERROR) {
        weigh(SURVIVOR, STATUS_LOST, text_copy(event->text));
    } else if (event->kind == EVENT_FILES_SENT && event->text && !judge.began) {
        weigh(NODE, STATUS_LOST, text_copy(event->text));
        judge.hopeless = judge.must_end = true;
    } else if (event->kind == EVENT_QUERY_DONE && event->status) {
        weigh(NODE, event->status, NULL);
    } else if (event->kind == EVENT_RESULTS_LEFT) {
        judge_results(event);
    } else if (event->kind == EVENT_END) {
        judge_signal(event);
        user_ends(event->status, event->text);
    } else if (event->kind == EVENT_FRONT_GONE) {
        judge.front_gone = true;
        judge_signal(event);
        user_ends(128 + SIGKILL, NULL);
    } else if (event->kind == EVENT_SUSPEND || event->kind == EVENT_RESUME) {
        set_suspended(event->kind == EVENT_SUSPEND);
    } else if (event->kind == EVENT_FRONT_STOPPED || event->kind == EVENT_FRONT_RESUMED) {
        set_suspended(judge.front_stopped = event->kind == EVENT_FRONT_STOPPED);
    }
    judge.paused &= event->kind != EVENT_SET_ARRIVED;
    judge.stdin_unkept |= event->kind == EVENT_STDIN_UNKEPT;
    judge.tree_done |= event->kind == EVENT_TREE_DONE;
    judge.drained |= event->kind == EVENT_FRONT_DRAINED;
}

void judge_handled(void)
{
    require(!judge.must_stop_fetch, "the fetch goes on, though the user will not wait");
    require(!judge.must_end || judge.ending, "the job goes on, though it should end");
    require(sim.over || judge.by_user || judge.timed_out || judge.suspended || judge.paused ||
                !sim.plan.timeout || judge.time_left,
            "the job goes on beyond --timeout");
    require(judge.paused == sim.machine->paused, "the ranks stand still for a set that has arrived");
    require(!judge.end_by || sim.now <= judge.end_by || judge.ending, "the job goes on after its stacks");
    uint64_t deadline = machine_deadline(sim.machine);
    require(sim.over || judge.by_user || judge.timed_out || judge.suspended || judge.paused ||
                !sim.plan.timeout || deadline <= sim.now + judge.time_left,
            "no deadline is set for --timeout");
}

void judge_rank_writes(void)
{
    uint32_t limit = sim.plan.stall_timeout;
    require(!limit || judge.ending || judge.suspended || sim.now - judge.active_at < limit + 2ULL * SETTLED,
            "the job has been silent far beyond --stall-timeout");
    judge.active_at = sim.now;
}

/* Otherwise its ranks would wait in a barrier for the dead. */
void judge_node_gets_world(uint32_t node, uint32_t index)
{
    uint32_t dead = judge.dead_before_world[index];
    sim.sights[SAW_LATE_NEWS_OF_DEATH] += dead && sim.records->nodes[node].root;
    require(!(dead & ~sim.agents[node].dead), "node %u gets world %u, and has not heard of all the dead",
            node, index);
}

static void judge_stall(void)
{
    uint32_t limit = sim.plan.stall_timeout;
    require(limit && !judge.stalled && !judge.suspended && !judge.paused && !judge.ending,
            "a stall is found that cannot be one");
    require(sim.now - judge.resumed_at >= limit, "--stall-timeout has counted while the job was suspended");
    for (uint32_t node = 0; node < sim.records->node_count; node++)
        require(judge.lost[node] || judge.wrote_at[node] == NEVER || sim.now - judge.wrote_at[node] >= limit,
                "a stall is found, though a rank on node %u has written", node);
    sim.sights[SAW_STALL]++;
    judge.stalled = true;
    judge.end_by = sim.now + SETTLED;
    weigh(STALL, STATUS_TIMEOUT, text_copy("(--stall-timeout)"));
}

static void require_no_rank(const char *when)
{
    for (uint32_t proc = 0; proc < sim.records->rank_count; proc++)
        require(sim.ranks[proc].state == RANK_UNKNOWN || sim.ranks[proc].state == RANK_ENDED,
                "%s while proc %u may run", when, proc);
}

static void slots_are_free(struct step *step)
{
    (void)step;
    require_no_rank("the slots are free");
}

static void judge_release(uint32_t delay)
{
    trace("    release the slots in %u ms", delay);
    require(sim.plan.queue && !judge.slots_released, "slots are released that the job does not hold");
    require(!delay || sim.records->losses, "the slots are held back, though no node was lost");
    sim.sights[SAW_SLOTS_HELD_BACK] += delay > 0;
    judge.slots_released = true;
    after(delay, slots_are_free, 0);
}

static void judge_order(const struct order *order)
{
    /* The order that stops the ranks for a set looks like any other, so the judge asks the machine. */
    judge.paused |=
        order->type == MSG_SUSPEND && order->first && order->node == ALL_NODES && sim.machine->paused;
    judge.paused &= order->type != MSG_END;
    trace("    order %s %u %u to node %d, tag %u", message_names[order->type], order->first, order->second,
          (int)order->node, order->tag);
    require(!judge.ending || order->type != MSG_WORLD, "a world starts in a job that is ending");
    require(order->type != MSG_END || judge.must_end || judge.end_by || sim.plan.command != COMMAND_RUN ||
                (!judge.began && judge.reason) || (judge.began && !sim.records->live),
            "the job is ended for no reason");
    judge.survey_tag = order->type == MSG_SURVEY ? order->tag : judge.survey_tag;
    for (uint32_t node = 0; order->type == MSG_SILENCE && node < MOST_NODES; node++)
        judge.wrote_at[node] = sim.agents[node].life == AGENT_ABSENT ? NEVER : sim.agents[node].wrote_at;
    judge.began |= order->type == MSG_WORLD;
    judge.ending |= order->type == MSG_END;
    for (uint32_t i = 0; order->type == MSG_CANCEL && order->node == ALL_NODES && i < order->second; i++)
        judge.procs[order->first + i].cancelled = true;
    if (order->type == MSG_DEAD && order->node == ALL_NODES) {
        require(!judge.procs[order->first].declared_dead, "proc %u is declared dead twice", order->first);
        judge.dead |= 1U << order->first;
        judge.procs[order->first].declared_dead = judge.procs[order->first].failed = true;
    }
}

static void node_is_lost(uint32_t node)
{
    const struct node_record *record = &sim.records->nodes[node];
    require(!judge.lost[node], "node %u is lost twice", node);
    judge.lost[node] = judge.lost_any = true;
    /* A host that cannot be started for a spawn fails only that spawn. */
    bool only_spawn = record->late && !record->proc_count && !judge.lost_running;
    /* One that was only asked for its hardware is not missed. */
    bool spare = record->spare && judge.began;
    if (sim.plan.command == COMMAND_CHECK || only_spawn || spare)
        return;
    weigh(NODE, STATUS_LOST, NULL);
    judge.must_end |= judge.began && !policy_is(FAILURE_CONTINUE);
    sim.sights[SAW_LOSS_SURVIVED] += judge.began && policy_is(FAILURE_CONTINUE);
}

static void judge_log(const struct effect *effect)
{
    require(!judge.last_entries, "the event log goes on after its last entry");
    judge.last_entries += effect->entry == LOG_END || effect->entry == LOG_RESTART;
    if (effect->entry == LOG_LOST)
        node_is_lost(effect->node);
    if (effect->entry == LOG_STALL)
        judge_stall();
    if (effect->entry != LOG_RANK && effect->entry != LOG_EXIT)
        return;
    require(!judge.procs[effect->proc].ended, "proc %u is logged after its exit", effect->proc);
    require(effect->entry == LOG_EXIT || !judge.procs[effect->proc].started, "proc %u is logged twice",
            effect->proc);
    judge.procs[effect->proc].started |= effect->entry == LOG_RANK;
    judge.procs[effect->proc].ended |= effect->entry == LOG_EXIT;
}

static void judge_message(const char *text)
{
    trace("    say: %s", text);
    put_format(&judge.said, "%s\n", text);
    if (text_starts(text, "cannot start again")) {
        require(judge.began ? judge.stdin_unkept : judge.waited + sim.now >= longest_wait(),
                "the job gives up too soon");
        judge.hopeless = true;
    }
    require(!text_starts(text, "restarting") || !judge.stdin_unkept, "a restart would lack its stdin");
    sim.sights[SAW_HOSTS_CAME_BACK] += text_starts(text, "starting after a wait");
    sim.sights[SAW_RESTART_DELAY] += strstr(text, "so that lost nodes") != NULL;
    if (judge.in_survey_answer && !strstr(text, "(--timeout)") && !text_starts(text, "starting after")) {
        weigh(NODE, survey_status_of(text), text_copy(text));
        judge.hopeless = judge.must_end = true;
    }
    if (!strstr(text, "(--timeout)"))
        return;
    require(sim.plan.timeout && !judge.time_left && !judge.suspended, "--timeout comes %llu ms early",
            (unsigned long long)judge.time_left);
    sim.sights[judge.draining ? SAW_TIMEOUT_WHILE_DRAINING : SAW_TIMEOUT]++;
    judge.timed_out = true;
    if (!sim.plan.timeout_stacks) {
        user_ends(STATUS_TIMEOUT, NULL);
        return;
    }
    weigh(SIGNAL, STATUS_TIMEOUT, NULL);
    judge.hopeless = true;
    judge.end_by = sim.now + SETTLED;
}

static void judge_next_attempt(const struct outcome *outcome)
{
    require((outcome->next != NEXT_NONE) == (judge.status && restart_due()), "a restart is %s",
            outcome->next ? "not due" : "due, but does not come");
    if (!outcome->next)
        return;
    static const enum sight sights[] = {
        [NEXT_REPLACE] = SAW_REPLACEMENT, [NEXT_WAIT] = SAW_WAIT_FOR_HOSTS, [NEXT_RESTART] = SAW_RESTART};
    sim.sights[sights[outcome->next]]++;
    judge.left_at = sim.now;
    require(outcome->next != NEXT_WAIT || judge.waited < longest_wait(), "hosts are waited for too long");
    require(outcome->next != NEXT_WAIT || !hosts_lost(), "a host that is waited for is not tried again");
    require(outcome->next != NEXT_REPLACE || policy_is(FAILURE_RESTART), "hosts are left out unasked");
    require((outcome->next == NEXT_RESTART) == judge.began, "a restart is miscounted");
    require(outcome->next != NEXT_REPLACE || hosts_lost() > judge.hosts_lost_before,
            "the same launch would be tried again");
    require(!judge.front_stopped, "nobody stays with a stopped front");
    require(outcome->suspended == judge.suspended, "the restart forgets a suspension");
    require(outcome->time_left == judge.time_left, "the restart gets the wrong --timeout");
    require_no_rank("the next attempt starts");
}

static void judge_outcome(const struct outcome *outcome)
{
    const char *said = buffer_text(&judge.said);
    trace("    exit with status %d%s", outcome->status, outcome->next ? ", and start again" : "");
    require(!judge.exits++, "there are two outcomes");
    require(judge.tree_done && judge.last_entries,
            "the attempt is over before the nodes are clean and the log is ended");
    require(outcome->next || judge.drained || judge.by_user,
            "the job is over before the front has written its output");
    require(outcome->status == judge.status, "the status is %d, and should be %d", outcome->status,
            judge.status);
    require(!judge.must_say || strstr(said, judge.must_say), "no message has '%s'",
            judge.must_say ? judge.must_say : "");
    for (uint32_t node = 0; node < sim.records->node_count; node++) {
        require(!judge.must_be_lost[node] || judge.lost[node], "the loss of node %u is not logged", node);
        require(!judge.must_be_named[node] || strstr(said, sim.records->hosts[node].name),
                "no message names node %u", node);
    }
    for (uint32_t proc = 0; proc < sim.records->rank_count; proc++) {
        bool excused = judge.lost[sim.records->ranks[proc].node] || judge.reason == SURVIVOR;
        require(!judge.procs[proc].started || judge.procs[proc].ended || excused, "proc %u never ends", proc);
        require(outcome->status || judge.procs[proc].ended, "the status is 0, but proc %u has not run", proc);
    }
    require(outcome->status || judge.began || sim.plan.command != COMMAND_RUN,
            "the status is 0, but nothing has run");
    require(judge.slots_released == (sim.plan.queue && !outcome->next), "the slots are %s",
            outcome->next ? "released before a restart" : "never released");
    judge_next_attempt(outcome);
    sim.sights[SAW_SUCCESS] += !outcome->status;
    sim.sights[SAW_SURVIVOR] += judge.reason == SURVIVOR;
    sim.sights[SAW_QUERY] += sim.plan.command != COMMAND_RUN;
}

void judge_effect(const struct effect *effect, const struct order *order)
{
    if (effect->kind == EFFECT_ORDER) {
        judge_order(order);
    } else if (effect->kind == EFFECT_START_NODES) {
        trace("    start %u nodes from %u", effect->count, effect->node);
        require(!judge.ending, "nodes are started for a job that is ending");
    } else if (effect->kind == EFFECT_STOP_FETCH) {
        trace("    stop the fetch");
        require(judge.may_stop_fetch, "the fetch is stopped for no reason");
        sim.sights[SAW_FETCH_STOPPED]++;
        judge.must_stop_fetch = false;
    } else if (effect->kind == EFFECT_NEW_WORLD) {
        judge.active_at = sim.now;
        judge.dead_before_world[effect->world->index] = judge.dead;
        survey_judge_world(effect->world);
    } else if (effect->kind == EFFECT_RELEASE_SLOTS) {
        judge_release(effect->timeout);
    } else if (effect->kind == EFFECT_ANSWER) {
        require(judge.callers--, "an answer comes that nobody waits for");
    } else if (effect->kind == EFFECT_SAY) {
        judge_message(effect->text);
    } else if (effect->kind == EFFECT_TELL_FRONT) {
        trace("    tell the front %s", message_names[effect->message]);
        if (effect->message == MSG_FRONT_HURRY && judge.timed_out && !judge.by_user)
            user_ends(STATUS_TIMEOUT, NULL);
        judge.draining |= effect->message == MSG_FRONT_DRAIN;
    } else if (effect->kind == EFFECT_LOG) {
        judge_log(effect);
    } else if (effect->kind == EFFECT_EXIT) {
        judge_outcome(&effect->outcome);
    }
}

void judge_end_attempt(void)
{
    require(judge.exits, "the job hangs: it is %s, nothing more will happen, and there is no deadline",
            machine_state_name(sim.machine));
    require(!judge.callers, "%u orders are never answered", judge.callers);
    free(judge.must_say);
    buffer_free(&judge.said);
}
