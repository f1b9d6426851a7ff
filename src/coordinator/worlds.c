#include "coordinator/worlds.h"

#include <stdlib.h>

#include "coordinator/ending.h"
#include "coordinator/messages.h"
#include "coordinator/nodes.h"
#include "coordinator/orders.h"
#include "coordinator/ranks.h"
#include "coordinator/restart.h"
#include "coordinator/survey.h"
#include "plan/place.h"

/* A world travels in one frame, with up to two numbers for each rank. */
enum { MAX_WORLD_BYTES = MAX_FRAME - 8 * MAX_RANKS };

static struct pending_world *enqueue(struct machine *machine)
{
    struct pending_world *pending = mem_new(1, sizeof *pending);
    pending->world = mem_new(1, sizeof *pending->world);
    *(machine->pending ? &machine->last_pending->next : &machine->pending) = pending;
    return machine->last_pending = pending;
}

static void dequeue(struct machine *machine)
{
    struct pending_world *pending = machine->pending;
    machine->pending = pending->next;
    if (pending->stage != WORLD_STARTING)
        records_free_world(pending->world);
    strings_free(&pending->hosts);
    free(pending);
}

void worlds_free(struct machine *machine)
{
    while (machine->pending)
        dequeue(machine);
}

void worlds_start(struct machine *machine)
{
    struct pending_world *pending = enqueue(machine);
    struct world *world = pending->world;
    *world =
        (struct world){.apps = machine->plan->apps, .app_count = machine->plan->app_count, .parent = NO_PROC};
    survey_place(machine, machine->attempt->hosts);
    pending->stage = WORLD_JOINING;
}

static void refuse(struct machine *machine, struct pending_world *pending, const char *why, const char *more)
{
    if (!pending->refused)
        say(machine, "MPI_Comm_spawn failed: %s%s", why, more);
    pending->refused = true;
}

static const struct app *app_of(const struct records *records, uint32_t proc)
{
    const struct rank_record *rank = &records->ranks[proc];
    const struct app *app = records->worlds[rank->world]->apps;
    for (uint32_t end = app->count; rank->rank >= end; end += app->count)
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
    ship_notes_free(&app->ship);
    app->ship = ship_notes_copy(&parent->ship);
    char *directory =
        directory_is_rooted(app->directory) || app->directory_is_staged ? text_copy(app->directory)
        : *parent->directory && *app->directory ? text_format("%s/%s", parent->directory, app->directory)
                                                : text_format("%s%s", parent->directory, app->directory);
    app->directory_given |= !*app->directory && parent->directory_given;
    free(app->directory);
    app->directory = directory;
    if (!*app->path) {
        free(app->path);
        app->path = text_copy(parent->path);
    }
}

void worlds_spawn(struct machine *machine, const struct event *event)
{
    struct reader body = event->body;
    uint32_t parent = get_u32(&body);
    /* The exits of the caller's whole world may have overtaken its request. */
    if (parent >= machine->records.rank_count ||
        !machine->records.world_live[machine->records.ranks[parent].world])
        return;
    struct pending_world *pending = enqueue(machine);
    struct world *world = pending->world;
    pending->node = event->node;
    pending->ticket = event->tag;
    world->parent = parent;
    world->preput = get_strings(&body);
    const struct world *first = machine->records.worlds[0];
    world->master_address = text_copy(first->master_port ? first->master_address : "");
    world->master_port = first->master_port;
    struct buffer measure = {0};
    put_world(&measure, world);
    for (uint32_t count = get_count(&body, 1); count > 0 && !body.bad && !pending->refused; count--) {
        struct app app = get_app(&body);
        inherit(&app, app_of(&machine->records, parent));
        *APPEND(world->apps, world->app_count) = app;
        strings_add(&pending->hosts, get_string(&body));
        world->size = LESSER(world->size + app.count, MAX_RANKS + 1);
        put_app(&measure, &app);
        if (measure.size > MAX_WORLD_BYTES)
            refuse(machine, pending, "the programs' arguments and variables come to more than 14 MiB", "");
    }
    buffer_free(&measure);
    pending->turn = get_u32(&body);
    pending->refused |= body.bad || !world->size;
}

/* Chooses the nodes of a spawned world, and starts those that are new. Returns NULL, or a message to free. */
static char *place(struct machine *machine, const struct pending_world *pending)
{
    const struct records *records = &machine->records;
    struct world *world = pending->world;
    if (world->size > MAX_RANKS - records->rank_count)
        return text_format("a job can have at most %d ranks in all", MAX_RANKS);
    uint32_t *load = mem_copy(records->load, machine->plan->host_count * sizeof *load);
    world->nodes = mem_new(world->size, sizeof *world->nodes);
    char *error = NULL;
    for (uint32_t i = 0, at = 0; i < world->app_count && !error; at += world->apps[i++].count)
        error = place_spawn(machine->plan, pending->hosts.items[i], world->apps[i].count, pending->turn, load,
                            world->nodes + at);
    for (uint32_t rank = 0; rank < world->size && !error; rank++)
        world->nodes[rank] = nodes_for_spawn(machine, world->nodes[rank]);
    free(load);
    return error;
}

/* The first launch gives files to all nodes at once, and a spawn to each new node in turn. Advances `served`.
 */
static uint32_t next_to_serve(const struct machine *machine, uint32_t *served)
{
    uint32_t node = *served ? *served : ALL_NODES;
    *served = node == ALL_NODES ? machine->records.node_count : node + 1;
    return node;
}

static void send_files(struct machine *machine)
{
    uint32_t node = next_to_serve(machine, &machine->staged_nodes);
    machine->pending->stage = WORLD_STAGING;
    emit(machine, (struct effect){EFFECT_SEND_FILES, .node = node,
                                  .world = machine->records.world_count ? machine->records.worlds[0]
                                                                        : machine->pending->world});
}

void worlds_staged(struct machine *machine, const struct event *event)
{
    machine->pending->stage = WORLD_JOINING;
    if (event->text && machine->records.world_count) {
        machine->records.nodes[machine->staged_nodes - 1].lacks_files = true;
        refuse(machine, machine->pending, event->text, "");
    } else if (event->text) {
        say(machine, "%s", event->text);
        ending_fail(machine, FROM_NODE, STATUS_LOST, FAIL_NO_RESTART);
    }
}

static void note_mounted(struct machine *machine, const struct answers *answers)
{
    (void)answers;
    if (!is_ending(machine))
        machine->pending->stage = WORLD_JOINING;
}

/* The mounts follow the staged files, so that the ranks' view has the staged directory in it. */
static void mount_files(struct machine *machine)
{
    machine->pending->stage = WORLD_MOUNTING;
    order(machine, MSG_MOUNT, next_to_serve(machine, &machine->mounted_nodes), &(struct buffer){0},
          note_mounted);
}

static void note_known_to_all(struct machine *machine, const struct answers *answers)
{
    (void)answers;
    machine->pending->known_to_all = true;
}

/* A node that joins later has no rank of this spawned world, so it needs neither its variables nor its
 * arguments. */
static void keep_outline(struct machine *machine, const struct world *world)
{
    static char *no_words[] = {text_none};
    struct world outline = *world;
    struct buffer body = {0};
    outline.preput = (struct strings){0};
    outline.apps = mem_new(world->app_count, sizeof *outline.apps);
    for (uint32_t i = 0; i < world->app_count; i++)
        outline.apps[i] = (struct app){world->apps[i].count, .argv = {no_words, 1}};
    put_world(&body, &outline);
    orders_keep(machine, MSG_WORLD, &body);
    buffer_free(&body);
    free(outline.apps);
}

/*
 * The names are only for PMIx clients to show, so a world that they would push beyond a frame does
 * without.
 */
static void put_with_hosts(struct buffer *body, const struct records *records, struct world *world)
{
    uint32_t *numbers = number_nodes(world->nodes, world->size);
    for (uint32_t rank = 0; rank < world->size; rank++)
        if (numbers[rank] == world->hosts.count) {
            const char *name = records->hosts[world->nodes[rank]].name;
            strings_add(&world->hosts, world->nodes[rank] == HEAD && text_equal(name, "localhost")
                                           ? records->own_name
                                           : name);
        }
    free(numbers);
    put_world(body, world);
    if (body->size < MAX_FRAME - 64)
        return;
    strings_free(&world->hosts);
    body->size = 0;
    put_world(body, world);
}

static void announce(struct machine *machine, struct pending_world *pending)
{
    struct world *world = pending->world;
    struct buffer body = {0};
    if (!machine->records.world_count)
        restart_end_wait(machine);
    records_add_world(&machine->records, world);
    if (!world->index)
        job_fit_readers(&machine->attempt->job, world->size);
    emit(machine, (struct effect){EFFECT_NEW_WORLD, .world = world});
    put_with_hosts(&body, &machine->records, world);
    pending->stage = WORLD_STARTING;
    pending->unstarted = world->size;
    /* Once a spawn has returned, the parent's ranks may speak of the new world on any node. */
    pending->known_to_all = !world->index;
    if (world->index)
        keep_outline(machine, world);
    else
        orders_keep(machine, MSG_WORLD, &body);
    strings_free(&world->hosts);
    order(machine, MSG_WORLD, ALL_NODES, &body, pending->known_to_all ? NULL : note_known_to_all);
    /* Under `continue`, the first world starts even if some of its nodes are lost. */
    for (uint32_t node = 0; !world->index && node < machine->records.node_count; node++)
        if (machine->records.nodes[node].state == NODE_LOST)
            ranks_lose(machine, node);
}

static bool has_files(const struct machine *machine)
{
    return machine->attempt->job.staged || machine->attempt->job.exports.count;
}

/* Otherwise each node starts its ranks as soon as it has joined. */
static bool waits_for_all_nodes(const struct machine *machine)
{
    const struct settings *settings = &machine->plan->settings;
    return machine->records.world_count || has_files(machine) || settings->link == LINK_TCP ||
           restart_retries_launch(machine) || survey_is_due(machine);
}

static void prepare(struct machine *machine, struct pending_world *pending)
{
    const struct records *records = &machine->records;
    const struct job *job = &machine->attempt->job;
    for (uint32_t rank = 0; records->world_count && rank < pending->world->size && !pending->refused;
         rank++) {
        uint32_t node = pending->world->nodes[rank];
        if (records->nodes[node].state == NODE_LOST)
            refuse(machine, pending, records->hosts[node].name, " cannot be reached");
        else if (records->nodes[node].lacks_files)
            refuse(machine, pending, records->hosts[node].name, " lacks some of the files of --stage");
    }
    if (pending->refused)
        return;
    if (survey_is_due(machine))
        survey_ask(machine);
    else if (job->staged && machine->staged_nodes < records->node_count)
        send_files(machine);
    else if (job->exports.count && machine->mounted_nodes < records->node_count)
        mount_files(machine);
    else
        announce(machine, pending);
}

static void finish(struct machine *machine, const struct pending_world *pending)
{
    if (pending->world->parent != NO_PROC) {
        struct buffer body = {0};
        put_u32(&body, pending->ticket);
        put_u32(&body, pending->refused ? 0 : pending->world->index);
        order(machine, MSG_SPAWNED, pending->node, &body, NULL);
    }
    dequeue(machine);
}

bool worlds_step(struct machine *machine)
{
    struct pending_world *pending = machine->pending;
    if (pending->stage == WORLD_STARTING ? pending->known_to_all && !pending->unstarted : pending->refused) {
        finish(machine, pending);
    } else if (pending->stage == WORLD_QUEUED) {
        char *error = place(machine, pending);
        if (error)
            refuse(machine, pending, error, "");
        free(error);
        pending->stage = WORLD_JOINING;
    } else if (pending->stage == WORLD_JOINING && machine->set == SET_IDLE &&
               !(machine->records.joining && waits_for_all_nodes(machine))) {
        prepare(machine, pending);
    } else {
        return false;
    }
    return true;
}
