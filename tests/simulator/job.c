/* A random plan, a model of the front and its user, and the loop that runs a job's attempts. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/signals.h"
#include "plan/place.h"
#include "plan/queue_fit.h"
#include "tests/simulator/sim.h"

enum { MOST_ROUNDS = 100000 };

static struct {
    bool stopped, gone, hurried, must_drain;
    uint32_t stdin_left;
    uint64_t clear; /* when its last message arrives */
    struct outcome outcome;
} front;

static char host_names[MOST_HOSTS][12] = {"localhost", "host-b", "host-c", "host-d",
                                          "host-e",    "host-f", "host-g", "host-h"};

static struct app make_app(uint32_t count)
{
    struct app app = {count, .directory = text_copy(""), .path = text_copy("")};
    strings_add(&app.argv, "app");
    return app;
}

static void make_plan(struct plan *plan)
{
    static char nobody[] = "";
    *plan = (struct plan){.layout = mem_new(1, sizeof *plan->layout), .restarts = pick(3)};
    plan->command = chance(88) ? COMMAND_RUN : chance(50) ? COMMAND_CHECK : COMMAND_CLEAN;
    plan->timeout = chance(30) ? 1 + pick(chance(50) ? 6000 : 100000) : 0;
    plan->show_exit_codes = chance(5);
    plan->summary = chance(5);
    struct hostset *hosts = &plan->layout->all;
    for (uint32_t i = pick(2), end = 2 + pick(MOST_HOSTS - 1); i < end; i++)
        hostset_add(hosts, &(struct host){host_names[i], .user = nobody},
                    (struct line){.slots = 1 + chance(30)}, 0);
    plan->hosts = hosts->hosts;
    plan->host_count = hosts->host_count;
    plan->layout->width = 1;
    plan->layout->own = mem_new(plan->layout->own_count = 1, sizeof *plan->layout->own);
    uint32_t size = 1 + pick(plan->host_count + 2);
    plan->layout->no_oversubscribe = size <= plan->host_count && chance(20);
    *APPEND(plan->apps, plan->app_count) = make_app(size);

    struct settings *settings = &plan->settings;
    *settings = (struct settings){chance(70) ? 3000 : 60000, NODE_TIMEOUT, START_TIMEOUT,
                                  .fanout = chance(75) ? 1 + pick(3) : MAX_HOSTS};
    settings->on_failure = pick(3);
    settings->link = chance(70) ? LINK_AUTO : chance(50) ? LINK_SSH : LINK_TCP;
    settings->verbose = chance(3);
    settings->keep_orphans = chance(10);
    *APPEND(settings->readers, settings->reader_count) = (struct range){0, chance(80) ? 1 : size};
    settings->quiet = chance(5);
    if (plan->command != COMMAND_RUN)
        return;
    plan->stall_timeout = chance(25) ? 1000 + pick(chance(70) ? 1000 : 100000) : 0;
    plan->host_wait_given = chance(20);
    plan->host_wait = chance(80) ? 1 + pick(100000) : 0;
    plan->timeout_stacks = chance(30);
    for (uint32_t host = 0; host < plan->host_count; host++)
        plan->hosts[host].listed = plan->hosts[host].slots = plan->layout->all.lines.items[host].slots;
    plan->queue = size <= plan->host_count && chance(20);
    survey_draw(plan);
}

static void put_spawn_request(struct buffer *body, uint32_t parent)
{
    struct app app = make_app(1 + pick(4));
    put_u32(body, parent);
    put_strings(body, &(struct strings){0});
    put_u32(body, 1);
    put_app(body, &app);
    put_string(body, chance(70) ? "" : host_names[pick(MOST_HOSTS)]);
    put_u32(body, pick(3));
    app_free(&app);
}

static void leaves_barrier(struct step *step)
{
    give_event((struct event){EVENT_LEFT_BARRIER, .proc = step->who});
}

/* A row of the model has the order's type, and a number in `status`. */
static void put_row(struct buffer *body, const struct event *event)
{
    struct strings cells = {0};
    if (event->order == MSG_SURVEY)
        survey_put_answer(&cells, event->node, (uint32_t)event->status);
    else if (event->order == MSG_SILENCE)
        strings_add_format(&cells, "%u", (uint32_t)event->status);
    put_u32(body, 0);
    put_strings(body, &cells);
    strings_free(&cells);
}

void give_event(struct event event)
{
    struct buffer request = {0};
    if (event.kind == EVENT_SPAWN)
        put_spawn_request(&request, event.proc);
    if (event.kind == EVENT_ROW)
        put_row(&request, &event);
    if (request.size)
        event.body = reader_of(request.data, request.size);
    judge_event(&event);
    sets_hear_event(&event);
    machine_handle(sim.machine, &event, sim.now);
    judge_handled();
    buffer_free(&request);
    if (event.kind == EVENT_RANK_ENDED && chance(sim.trouble / 4))
        after(delay(), leaves_barrier, event.proc);
}

static void event_arrives(struct step *step)
{
    give_event(step->event);
}

static void front_sends(struct event event)
{
    uint64_t time = sim.now + delay();
    front.clear = GREATER(front.clear, time);
    if (!front.gone)
        at(front.clear, (struct step){event_arrives, .event = event});
}

static void front_drains(struct step *step)
{
    (void)step;
    if (!front.must_drain || front.stopped)
        return;
    front.must_drain = false;
    front_sends((struct event){.kind = EVENT_FRONT_DRAINED});
}

static void front_continues(struct step *step)
{
    (void)step;
    front.stopped = false;
    front_sends((struct event){.kind = EVENT_FRONT_RESUMED});
    after(delay(), front_drains, 0);
}

/* Only its address matters: the judge counts the answers. */
static void answered(void *context, struct answers *answers)
{
    (void)context, (void)answers;
}

static void user_resumes(struct step *step)
{
    (void)step;
    if (!sim.over)
        give_event((struct event){EVENT_RESUME, .callback.done = answered});
}

static void user_acts(struct step *step)
{
    (void)step;
    struct callback callback = {answered, NULL};
    uint32_t pause = chance(50) ? pick(3000) : HOUR / 2, choice = pick(20);
    if (sim.over || front.gone)
        return;
    if (choice < 3) {
        front_sends(
            (struct event){EVENT_END, .signal = SIGINT, .status = 128 + SIGINT, .unasked = chance(10)});
    } else if (choice < 4) {
        front_sends((struct event){.kind = EVENT_FRONT_GONE});
        front.gone = true;
    } else if (choice < 6) {
        give_event((struct event){EVENT_END, .signal = SIGTERM, .status = 128 + SIGTERM,
                                  .text = "ended by --kill", .callback = callback});
    } else if (choice < 9) {
        front.stopped = true;
        front_sends((struct event){.kind = EVENT_FRONT_STOPPED});
        after(pause, front_continues, 0);
    } else if (choice < 12) {
        give_event((struct event){EVENT_SUSPEND, .callback = callback});
        after(pause, user_resumes, 0);
    } else if (choice < 13) {
        front_sends((struct event){EVENT_ORDER, ALL_NODES, .order = MSG_SIGNAL});
    } else if (choice < 14) {
        front_sends((struct event){EVENT_STDIN, .order = MSG_WINDOW});
    } else if (choice < 17) {
        sim.fetches_asked++;
        give_event((struct event){EVENT_FETCH_NOW, .callback = callback});
    } else {
        give_event((struct event){EVENT_ORDER, ALL_NODES, .order = MSG_PS, .callback = callback});
    }
}

/* The head's own agent goes on serving its MPI sockets, also when the tree is done. */
static void head_remarks(struct step *step)
{
    (void)step;
    if (chance(50))
        give_event((struct event){EVENT_NOTE, HEAD, .level = NOTE_WARNING, .text = "refused a connection"});
    else
        give_event((struct event){.kind = chance(50) ? EVENT_SLOW_BARRIER : EVENT_TICK});
}

static void order_reaches_head(struct step *step)
{
    tree_obey(HEAD, step->order);
}

static void nodes_are_started(struct step *step)
{
    tree_start_nodes(HEAD, step->who, step->order.first, step->order.second);
}

/* As stage_send.c: an order that is answered, and then the event. It stops when MSG_END is obeyed. */
static void files_taken(void *context, struct answers *answers)
{
    (void)context, (void)answers;
    if (!sim.agents[HEAD].ending)
        give_event((struct event){.kind = EVENT_FILES_SENT});
}

static void files_are_sent(struct step *step)
{
    if (machine_ending(sim.machine))
        return;
    if (chance(sim.trouble / 2))
        give_event((struct event){EVENT_FILES_SENT, .text = "--stage: cannot read input"});
    else
        give_event((struct event){EVENT_ORDER, step->who, .order = MSG_STAGE, .callback.done = files_taken});
}

static void query_answered(void *context, struct answers *answers)
{
    (void)context, (void)answers;
    give_event(
        (struct event){EVENT_QUERY_DONE, .status = sim.plan.command == COMMAND_CHECK && sim.records->losses});
}

static void query_begins(struct step *step)
{
    (void)step;
    give_event((struct event){EVENT_ORDER, ALL_NODES, .order = MSG_CHECK, .callback.done = query_answered});
}

static void answer_is_taken(struct step *step)
{
    step->event.callback.done(NULL, NULL);
}

static void stdin_overflows(struct step *step)
{
    (void)step;
    front_sends((struct event){.kind = EVENT_STDIN_UNKEPT});
}

static void front_hears(const struct effect *effect)
{
    if (effect->message == MSG_FRONT_DRAIN) {
        front.must_drain = true;
        /* The reader of the job's output may have stalled. */
        after(front.hurried || chance(80) ? delay() : HOUR, front_drains, 0);
    } else if (effect->message == MSG_FRONT_HURRY) {
        front.hurried = true;
        after(sim.plan.settings.grace, front_drains, 0);
    }
    for (uint32_t i = 0; effect->message == MSG_FRONT_WANT_STDIN && i < effect->tag && front.stdin_left;
         i++) {
        front.stdin_left--;
        if (sim.plan.settings.on_failure == FAILURE_RESTART && chance(20))
            after(pick(chance(50) ? 10 : 10000), stdin_overflows, 0);
        front_sends((struct event){EVENT_STDIN, .order = MSG_STDIN, .body = reader_of("text", 4)});
    }
}

static struct order read_order(const struct effect *effect)
{
    struct reader body = reader_of(effect->body.data, effect->body.size);
    struct order order = {effect->message, effect->node, effect->tag % MOST_TAGS, 0, 0};
    require(effect->tag < MOST_TAGS, "the simulator has no room for another tag");
    if (order.type == MSG_END) {
        order.first = (uint32_t)get_end_order(body).signal;
        order.second = get_end_order(body).linger;
        return order;
    }
    order.first = order.type == MSG_SUSPEND || order.type == MSG_SURVEY ? get_u8(&body) : get_u32(&body);
    order.second = get_u32(&body);
    return order;
}

/* As src/coordinator/main.c: what can lead to an event waits until the machine has returned. */
static void take_effect(void *context, struct effect *effect)
{
    (void)context;
    struct order order = effect->kind == EFFECT_ORDER ? read_order(effect) : (struct order){0};
    coverage_count(effect);
    judge_effect(effect, &order);
    if (effect->kind == EFFECT_ORDER)
        at(sim.now, (struct step){order_reaches_head, .order = order});
    else if (effect->kind == EFFECT_START_NODES)
        at(sim.now,
           (struct step){nodes_are_started, effect->node, .order = {.first = effect->count, effect->fanout}});
    else if (effect->kind == EFFECT_SEND_FILES)
        after(0, files_are_sent, effect->node);
    else if (effect->kind == EFFECT_BEGIN_QUERY)
        after(0, query_begins, 0);
    else if (effect->kind == EFFECT_ANSWER)
        at(sim.now, (struct step){answer_is_taken, .event.callback = effect->callback});
    else if (effect->kind == EFFECT_TELL_FRONT)
        front_hears(effect);
    else if (effect->kind == EFFECT_WAKE_FRONT && front.stopped)
        after(0, front_continues, 0);
    else if (effect->kind == EFFECT_EXIT)
        front.outcome = effect->outcome;
    sets_hear_effect(effect);
    sim.fetch_stopped |= effect->kind == EFFECT_STOP_FETCH;
    sim.over |= effect->kind == EFFECT_EXIT;
    effect_free(effect);
}

/* Soon, while the job starts; or while it runs; or while it waits for a lost node or a restart. */
static uint32_t some_time(void)
{
    return pick(chance(30) ? 100 : chance(70) ? 4000 : 40000);
}

static void run_attempt(void)
{
    memset(sim.agents, 0, sizeof sim.agents);
    memset(sim.ranks, 0, sizeof sim.ranks);
    memset(&front, 0, sizeof front);
    sim.now = sim.spawns = sim.fetches_asked = 0;
    sets_begin_attempt();
    sim.over = sim.fetch_stopped = false;
    sim.agents[HEAD] = (struct sim_agent){AGENT_RUNNING, .wrote_at = NEVER};
    front.stdin_left = chance(30) ? pick(7) : 0;
    trace("attempt %u", sim.attempt.job.attempt);
    for (uint32_t victim = pick(MOST_NODES), count = 0; count < 4 && chance(3 * sim.trouble); count++)
        after(some_time(), tree_random_fault, victim);
    for (uint32_t count = 0; count < 4 && chance(40); count++)
        after(some_time(), user_acts, 0);
    if (chance(20))
        after(some_time(), head_remarks, 0);
    if (sim.attempt.suspended)
        after(some_time(), user_resumes, 0);

    sim.machine = machine_create(&sim.attempt, "localhost", take_effect, NULL);
    sim.records = machine_records(sim.machine);
    judge_begin_attempt();
    machine_start(sim.machine, sim.now);
    /* It goes on after EFFECT_EXIT, to see what the nodes that were cut off still do. */
    for (uint32_t round = 0; !sim.failure; round++) {
        uint64_t deadline = sim.over ? NEVER : machine_deadline(sim.machine);
        require(round < MOST_ROUNDS, "the machine never comes to rest");
        if (agenda_run_next(deadline == NEVER ? NEVER : deadline + chance(50)))
            continue;
        if (deadline == NEVER)
            break;
        sim.now = GREATER(sim.now, deadline);
        give_event((struct event){.kind = EVENT_TICK});
    }
    judge_end_attempt();
    machine_destroy(sim.machine);
}

char *simulate(uint32_t seed, struct buffer *log)
{
    static const char *const policies[] = {"abort", "continue", "restart"};
    agenda_reset(seed, log);
    sim.failure = NULL;
    sim.now = sim.faults = 0;
    sim.trouble = pick(4) * 8;
    make_plan(&sim.plan);
    struct attempt *attempt = &sim.attempt;
    *attempt = (struct attempt){&sim.plan, .job.settings = sim.plan.settings, .time_left = sim.plan.timeout};
    attempt->job.staged = sim.plan.command == COMMAND_RUN && (sim.plan.settings.ship || chance(20));
    attempt->job.exports.count = sim.plan.command == COMMAND_RUN && chance(20);
    attempt->job.settings.fetch = sim.plan.settings.fetch = sim.plan.command == COMMAND_RUN && chance(80);
    sim.plan.fetch_interval = chance(70) ? 500 + pick(2000) : 0;
    sim.plan.fetch_interval_given = chance(50);
    trace("seed %u: %u ranks, %u hosts, --on-failure %s, --fanout %u, --timeout %llu ms, --stall-timeout %u "
          "ms%s%s%s%s",
          seed, sim.plan.apps->count, sim.plan.host_count, policies[sim.plan.settings.on_failure],
          sim.plan.settings.fanout, (unsigned long long)sim.plan.timeout, sim.plan.stall_timeout,
          attempt->job.staged ? ", --stage" : "", attempt->job.exports.count ? ", --share" : "",
          sim.plan.settings.fetch ? ", --fetch" : "", sim.plan.queue ? ", --queue" : "");
    do {
        char *error = sim.plan.queue ? queue_fit_idle(&sim.plan) : NULL;
        place_fit(&sim.plan);
        attempt->hosts = sim.plan.command == COMMAND_RUN && !error ? place_job(&sim.plan, &error) : NULL;
        require(!error, "an attempt cannot be placed: %s", error ? error : "");
        if (!error)
            run_attempt();
        free(error);
        free(attempt->hosts);
        attempt_advance(attempt, &front.outcome);
    } while (!sim.failure && front.outcome.next != NEXT_NONE);
    sim.sights[SAW_THREE_FAULTS] += sim.faults >= 3;
    plan_free(&sim.plan);
    return sim.failure;
}
