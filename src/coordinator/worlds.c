#include "coordinator/worlds.h"

#include <stdlib.h>
#include <string.h>

#include "common/stage_wire.h"
#include "coordinator/main.h"
#include "coordinator/messages.h"
#include "coordinator/nodes.h"
#include "coordinator/orders.h"
#include "coordinator/stage_send.h"
#include "plan/place.h"

/* A world travels in one frame, with up to two numbers for each rank. */
enum { MAX_WORLD_BYTES = MAX_FRAME - 8 * MAX_RANKS };

struct birth {
    enum { BIRTH_QUEUED, BIRTH_JOINING, BIRTH_STAGING, BIRTH_STARTING } stage;
    struct world *world;
    struct strings hosts;  /* wanted for each app */
    uint32_t node, ticket; /* of the request */
    uint32_t receiver;     /* of the files under way */
    uint32_t unsettled;
    bool known, refused; /* the first: to every node */
    struct birth *next;
};

static struct {
    struct records *records;
    struct birth *first, **last;
    bool stopped;
    struct timer timer;
} worlds;

static void advance(void *context);

void worlds_review(void)
{
    if (worlds.first && !worlds.stopped)
        timer_start(&worlds.timer, 0, advance, NULL);
}

static struct birth *enqueue(void)
{
    struct birth *birth = mem_new(1, sizeof *birth);
    birth->world = mem_new(1, sizeof *birth->world);
    *(worlds.first ? worlds.last : &worlds.first) = birth;
    worlds.last = &birth->next;
    worlds_review();
    return birth;
}

void worlds_start(struct records *records)
{
    worlds.records = records;
    struct birth *birth = enqueue();
    struct world *world = birth->world;
    *world = (struct world){.size = records_size(records), .parent = NO_PROC};
    world->apps = records->plan->apps;
    world->app_count = records->plan->app_count;
    world->nodes = mem_new(world->size, sizeof *world->nodes);
    for (uint32_t rank = 0; rank < world->size; rank++)
        world->nodes[rank] = records_node(records, records->attempt->hosts[rank]);
    birth->stage = BIRTH_JOINING;
}

static void refuse(struct birth *birth, const char *why, const char *more)
{
    if (!birth->refused)
        say("MPI_Comm_spawn failed: %s%s", why, more);
    birth->refused = true;
    worlds_review();
}

static const struct app *app_of(const struct rank_record *member)
{
    const struct app *app = worlds.records->worlds[member->world]->apps;
    for (uint32_t end = app->count; member->rank >= end; end += app->count)
        app++;
    return app;
}

/* A spawned program starts from what its parent was given. */
static void inherit(struct app *app, const struct app *parent)
{
    struct strings env = {0};
    strings_add_all(&env, &parent->env);
    strings_add_all(&env, &app->env);
    strings_free(&app->env);
    app->env = env;
    app->bare = parent->bare;
    /* The staged directory has another path on each node. */
    const char *staged = worlds.records->attempt->job.staged ? strstr(app->directory, STAGED_PATH_END) : NULL;
    char *directory = staged                   ? text_format(".%s", staged + strlen(STAGED_PATH_END))
                      : *app->directory == '/' ? text_copy(app->directory)
                      : *parent->directory && *app->directory
                          ? text_format("%s/%s", parent->directory, app->directory)
                          : text_format("%s%s", parent->directory, app->directory);
    app->directory_given |= !*app->directory && parent->directory_given;
    free(app->directory);
    app->directory = directory;
    if (!*app->path) {
        free(app->path);
        app->path = text_copy(parent->path);
    }
}

void worlds_request(const struct frame *frame)
{
    struct reader body = frame->body;
    struct birth *birth = enqueue();
    struct world *world = birth->world;
    birth->node = frame->node;
    birth->ticket = frame->tag;
    world->parent = get_u32(&body);
    world->preput = get_strings(&body);
    body.bad |= world->parent >= worlds.records->member_count;
    struct buffer measure = {0};
    put_world(&measure, world);
    for (uint32_t count = get_count(&body, 1); count > 0 && !body.bad && !birth->refused; count--) {
        struct app app = get_app(&body);
        inherit(&app, app_of(&worlds.records->members[world->parent]));
        *APPEND(world->apps, world->app_count) = app;
        strings_add(&birth->hosts, get_string(&body));
        world->size = LESSER(world->size + app.count, MAX_RANKS + 1);
        put_app(&measure, &app);
        if (measure.size > MAX_WORLD_BYTES)
            refuse(birth, "the programs' arguments and variables come to more than 14 MiB", "");
    }
    buffer_free(&measure);
    birth->refused |= body.bad || !world->size;
}

static char *place(struct birth *birth)
{
    struct records *records = worlds.records;
    struct world *world = birth->world;
    if (world->size > MAX_RANKS - records->member_count)
        return text_format("a job can have at most %d ranks in all", MAX_RANKS);
    uint32_t *load = mem_new(records->plan->host_count, sizeof *load);
    for (uint32_t proc = 0; proc < records->member_count; proc++)
        load[records->nodes[records->members[proc].node].host] += !records->members[proc].gone;
    world->nodes = mem_new(world->size, sizeof *world->nodes);
    char *error = NULL;
    for (uint32_t i = 0, at = 0; i < world->app_count && !error; at += world->apps[i++].count)
        error =
            place_spawn(records->plan, birth->hosts.items[i], world->apps[i].count, load, world->nodes + at);
    for (uint32_t rank = 0; rank < world->size && !error; rank++)
        world->nodes[rank] = nodes_for_spawn(world->nodes[rank]);
    free(load);
    return error;
}

static void staged(const char *error)
{
    worlds.first->stage = BIRTH_JOINING;
    if (error && worlds.records->world_count) {
        worlds.records->nodes[worlds.first->receiver].files = FILES_PARTIAL;
        refuse(worlds.first, error, "");
    } else if (error) {
        say("%s", error);
        coordinator_fail(STATUS_LOST, FAIL_FOR_GOOD);
    }
    worlds_review();
}

/* Returns whether a node lacked the files. */
static bool stage_next(struct birth *birth)
{
    struct records *records = worlds.records;
    uint32_t target = 0;
    while (target < records->node_count && records->nodes[target].files != FILES_NONE)
        target++;
    if (!records->attempt->job.staged || target == records->node_count)
        return false;
    for (uint32_t node = target; node < (target == HEAD ? records->node_count : target + 1); node++)
        records->nodes[node].files = FILES_SENT;
    birth->receiver = target;
    birth->stage = BIRTH_STAGING;
    stage_send_start(target == HEAD ? ALL_NODES : target, staged);
    return true;
}

static void known_to_all(void *context, struct answers *answers)
{
    (void)context, (void)answers;
    worlds.first->known = true;
    worlds_review();
}

static void announce(struct birth *birth)
{
    struct world *world = birth->world;
    struct buffer body = {0};
    records_add_world(worlds.records, world);
    voice_introduce(world);
    put_world(&body, world);
    birth->stage = BIRTH_STARTING;
    birth->unsettled = world->size;
    /* The parent's ranks may speak of the new world on any node as soon as the spawn has returned. */
    birth->known = !world->index;
    order_for_good(MSG_WORLD, &body, birth->known ? NULL : known_to_all);
    nodes_bury_ranks();
}

static void prepare(struct birth *birth)
{
    const struct records *records = worlds.records;
    const struct settings *settings = &records->plan->settings;
    bool spawned = records->world_count > 0;
    bool careful = spawned || records->attempt->job.staged || settings->link == LINK_TCP ||
                   settings->on_failure == FAILURE_RESTART;
    if (careful && records->joining)
        return;
    for (uint32_t rank = 0; spawned && rank < birth->world->size && !birth->refused; rank++) {
        uint32_t node = birth->world->nodes[rank];
        if (records->nodes[node].state == NODE_LOST)
            refuse(birth, records->hosts[node].name, " cannot be reached");
        else if (records->nodes[node].files == FILES_PARTIAL)
            refuse(birth, records->hosts[node].name, " lacks some of the files of --stage");
    }
    if (!birth->refused && !stage_next(birth))
        announce(birth);
}

static void conclude(struct birth *birth)
{
    struct world *world = birth->world;
    bool announced = birth->stage == BIRTH_STARTING;
    if (announced && !world->index) {
        coordinator_launched();
    } else {
        struct buffer body = {0};
        put_u32(&body, birth->ticket);
        put_u32(&body, birth->refused ? 0 : world->index);
        order(MSG_SPAWNED, birth->node, &body);
    }
    if (!announced) {
        world_free(world);
        free(world);
    }
    worlds.first = birth->next;
    strings_free(&birth->hosts);
    free(birth);
    worlds_review();
    coordinator_review();
}

static void advance(void *context)
{
    (void)context;
    struct birth *birth = worlds.first;
    if (!birth)
        return;
    if (birth->stage == BIRTH_QUEUED && !birth->refused) {
        char *error = place(birth);
        if (error)
            refuse(birth, error, "");
        free(error);
        birth->stage = BIRTH_JOINING;
    }
    if (birth->stage == BIRTH_JOINING && !birth->refused)
        prepare(birth);
    if (birth->stage == BIRTH_STARTING ? birth->known && !birth->unsettled : birth->refused)
        conclude(birth);
}

void worlds_settle(void)
{
    if (worlds.first && !--worlds.first->unsettled)
        worlds_review();
}

bool worlds_refuse(uint32_t proc, const char *why)
{
    struct birth *birth = worlds.first;
    uint32_t index = worlds.records->members[proc].world;
    if (!index || !birth || birth->stage != BIRTH_STARTING || birth->world->index != index)
        return false;
    refuse(birth, why, "");
    for (uint32_t rank = 0; rank < birth->world->size; rank++)
        worlds.records->members[birth->world->first + rank].cancelled = true;
    order_cancel(ALL_NODES, birth->world->first, birth->world->size);
    return true;
}

bool worlds_busy(void)
{
    return worlds.first != NULL;
}

void worlds_stop(void)
{
    worlds.stopped = true;
    timer_stop(&worlds.timer);
    stage_send_cancel();
}
