/* A model of files/head/fetch.c while the job runs, and what must hold for the sets that it takes. */
#include "tests/simulator/sim.h"

enum { MOST_SETS = 4 };

static struct {
    bool arriving, under_way, must_finish;
    uint64_t last_at; /* when the last one was over, or the first node held files */
    bool held;
    uint32_t count;
} sets;

void sets_begin_attempt(void)
{
    sets = (__typeof__(sets)){0};
}

void sets_node_holds(uint32_t node)
{
    if (sim.plan.settings.fetch && sim.attempt.job.staged && !sim.agents[node].holds)
        tree_report(node, (struct event){EVENT_RESULTS_HELD, .node = node});
    sim.agents[node].holds = true;
}

static void finish_fetch(struct step *step);

static void set_is_over(struct step *step)
{
    sets.under_way = false;
    /* Each takes a tag, and the model has few. */
    if (++sets.count == MOST_SETS)
        sim.plan.fetch_interval = 0;
    give_event((struct event){EVENT_SET_OVER, .set.problem = step->who ? "a node was lost" : NULL});
    if (sets.must_finish)
        after(delay(), finish_fetch, 0);
}

static void set_has_arrived(struct step *step)
{
    (void)step;
    if (!sets.arriving)
        return;
    bool ending = machine_ending(sim.machine);
    for (uint32_t node = 0; !ending && node < sim.records->node_count; node++)
        require(!tree_reaches(node) || !ranks_alive_on(node) || sim.agents[node].suspended,
                "node %u runs while a set is taken", node);
    sim.sights[ending ? SAW_SET_CUT_SHORT : SAW_SET]++;
    sets.arriving = false;
    give_event((struct event){.kind = EVENT_SET_ARRIVED});
    after(delay(), set_is_over, ending || chance(sim.trouble));
}

/* The nodes whose results were not stored. */
static void finish_fetch(struct step *step)
{
    (void)step;
    if ((sets.must_finish = sets.under_way))
        return;
    if (sets.held && chance(50))
        give_event((struct event){EVENT_SET_OVER, .set.last = true});
    for (uint32_t node = 0; sim.attempt.job.staged && node < sim.records->node_count; node++) {
        const struct node_record *record = &sim.records->nodes[node];
        if (record->proc_count &&
            (record->state == NODE_LOST || chance(sim.fetch_stopped ? 50 : sim.trouble / 2)))
            give_event((struct event){EVENT_RESULTS_LEFT, node, .text = "the results stay in /tmp"});
    }
    give_event((struct event){.kind = EVENT_FETCH_DONE});
}

void sets_hear_event(const struct event *event)
{
    if (event->kind == EVENT_SET_OVER || (event->kind == EVENT_RESULTS_HELD && !sets.held))
        sets.last_at = sim.now;
    sets.held |= event->kind == EVENT_RESULTS_HELD;
}

void sets_hear_effect(const struct effect *effect)
{
    if (effect->kind == EFFECT_TAKE_SET) {
        require(sets.held && !sets.under_way, "a set is taken of nothing, or during another");
        require(sim.fetches_asked ||
                    (sim.plan.fetch_interval && sim.now - sets.last_at >= sim.plan.fetch_interval),
                "a set is taken before its time");
        sets.arriving = sets.under_way = true;
        after(pick(3000), set_has_arrived, 0);
    } else if (effect->kind == EFFECT_ORDER && effect->message == MSG_END) {
        after(0, set_has_arrived, 0);
    } else if (effect->kind == EFFECT_SEND_FILES) {
        require(!sets.under_way, "files are staged while a set is moved into place");
    } else if (effect->kind == EFFECT_FINISH_FETCH) {
        after(delay(), finish_fetch, 0);
    }
}
