/* The service's life, and what it knows of worlds, ranks and connections. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi12/pmi12.h"
#include "pmi/pmix/pmix.h"
#include "pmi/retire.h"

struct service *service_create(const struct service_config *config, const struct service_hooks *hooks)
{
    struct service *service = mem_new(1, sizeof *service);
    service->config = *config;
    service->hooks = *hooks;
    service->post = service_from_child;
    return service;
}

static void view_free(struct view *view)
{
    view->retired = true;
    view->users = 0;
    view_trim(view);
    free(view);
}

void service_destroy(struct service *service)
{
    if (!service)
        return;
    barriers_free(service);
    for (uint32_t i = 0; i < service->view_count; i++)
        view_free(service->views[i]);
    free(service->views);
    free(service->proc_states);
    free(service->nodes);
    requests_free(service);
    questions_free(service);
    names_free(service);
    store_free(service);
    buffer_free(&service->ended);
    buffer_free(&service->events);
    free(service);
}

static void add_ranks(struct service *service, struct view *view)
{
    const struct world *world = view->world;
    uint32_t *numbers = number_nodes(world->nodes, world->size);
    for (uint32_t i = 0, appnum = 0, app_first = 0; i < world->size; i++) {
        while (appnum + 1 < world->app_count && i - app_first >= world->apps[appnum].count)
            app_first += world->apps[appnum++].count;
        view->node_count = GREATER(view->node_count, numbers[i] + 1);
        if (world->nodes[i] != service->config.node)
            continue;
        view->node_number = numbers[i];
        *APPEND(view->ranks, view->rank_count) = (struct rank){.view = view,
                                                               .proc = world->first + i,
                                                               .number = i,
                                                               .appnum = appnum,
                                                               .node_rank = service->rank_count++};
    }
    view->mapping = mapping_describe(numbers, world->size);
    free(numbers);
    service->live_count += view->rank_count;
}

/* The agent frees the programs' words once their ranks have started. Each rank is sent these, so they are cut
 * short. */
static void describe_apps(struct view *view)
{
    enum { LONGEST_COMMAND = 1024 };
    for (const struct app *app = view->world->apps; app < view->world->apps + view->world->app_count; app++) {
        char *command = strings_join(&app->argv, " ");
        strings_add_format(&view->commands, "%.*s", LONGEST_COMMAND, command);
        strings_add(&view->directories, app->directory && *app->directory == '/' ? app->directory : "");
        free(command);
    }
}

void service_add_world(struct service *service, const struct world *world)
{
    struct view *view = mem_new(1, sizeof *view);
    view->world = world;
    /* A count that depends on the nodes' hardware was not known when the universe was set. */
    if (!world->index && service->config.universe)
        service->config.universe = GREATER(service->config.universe, world->size);
    view->name = pmi_world_name(service, world->index);
    describe_apps(view);
    *APPEND(service->views, service->view_count) = view;
    service->proc_states = mem_resize(service->proc_states, service->proc_count + world->size, 1);
    memset(service->proc_states + service->proc_count, ALIVE, world->size);
    service->proc_count += world->size;
    add_ranks(service, view);
    event_flow_add_world(service, world);
    for (uint32_t i = 0; i + 1 < world->preput.count; i += 2) {
        const char *value = world->preput.items[i + 1];
        store_keep(service, SPACE_KEY, world->index, world->preput.items[i], reader_of(value, strlen(value)));
    }
    store_keep(service, SPACE_WORLD, world->index, "", NOTHING);
    questions_wake(service, SPACE_WORLD, world->index, "");
    store_keep(service, SPACE_WORLD, world->index, "", ABSENT);
}

uint32_t service_universe(const struct service *service)
{
    return service->config.universe;
}

void service_bind(struct service *service, uint32_t proc, const char *cpus, const char *locality)
{
    struct rank *rank = service_rank(service, proc);
    if (!rank)
        return;
    free(rank->cpus);
    free(rank->locality);
    rank->cpus = text_copy(cpus);
    rank->locality = text_copy(locality);
}

bool service_began(const struct service *service, uint32_t proc)
{
    const struct rank *rank = service_rank(service, proc);
    return rank && rank->began;
}

bool service_unfinished(const struct service *service, uint32_t proc)
{
    const struct rank *rank = service_rank(service, proc);
    return rank && (rank->unfinished[CLIENT_PMI] || rank->unfinished[CLIENT_PMIX]);
}

void service_gone(struct service *service, uint32_t proc)
{
    if (proc >= service->proc_count || service->proc_states[proc] != ALIVE)
        return;
    service_leaving(service, proc);
    service->proc_states[proc] = GONE;
    if (service_rank(service, proc)) {
        service->live_count--;
        questions_wake(service, SPACE_NEAR, proc, "");
        questions_wake(service, SPACE_FAR, proc, "");
    }
    event_flow_proc_gone(service, proc);
    attendance_judge(service, proc);
    barriers_proc_gone(service, proc);
    retire_proc_gone(service, proc);
}

void service_failed(struct service *service, uint32_t proc)
{
    if (proc >= service->proc_count || service->proc_states[proc] == FAILED)
        return;
    barriers_break(service, service_view(service, proc));
    service_gone(service, proc);
    service->proc_states[proc] = FAILED;
    requests_retry(service, proc);
    pmix_announce_failure(service, proc);
}

/* PMI-1 begins with text, and PMIx with bytes of 255. */
static size_t port_handshake(struct client *client, struct reader input)
{
    client->engine = *input.data == 'c' && client->service->config.pmi_port ? pmi1_handshake : pmix_handshake;
    return client->engine(client, input);
}

enum client_kind client_kind(const struct client *client)
{
    return client->engine == pmi1_handshake || client->engine == pmi1_engine || client->engine == pmi2_engine
               ? CLIENT_PMI
               : CLIENT_PMIX;
}

struct client *client_open(struct service *service, enum client_kind kind, uint32_t proc, void *handle)
{
    struct client *client = mem_new(1, sizeof *client);
    client->service = service;
    client->handle = handle;
    client->engine = kind == CLIENT_PMI ? pmi1_engine : port_handshake;
    if (kind == CLIENT_PMI) {
        client->rank = service_rank(service, proc);
        if (client->rank)
            client->rank->view->users++;
        if (!client->rank || service->proc_states[proc] != ALIVE)
            client_fail(client, "no such rank runs on this node");
    }
    return client;
}

bool client_serve(struct client *client, struct buffer *input)
{
    if (client->error || !input->size || client_must_wait(client))
        return false;
    size_t size = client->rank && client->rank->held > MAX_HELD
                      ? client_fail(client, "too many requests are waiting")
                      : client->engine(client, contents(input));
    buffer_consume(input, size);
    return size > 0;
}

const char *client_error(const struct client *client)
{
    return client->error;
}

bool client_proc(const struct client *client, uint32_t *proc)
{
    if (client->rank)
        *proc = client->rank->proc;
    return client->rank != NULL;
}

void client_end(struct client *client)
{
    client->ended = true;
}

void client_close(struct client *client)
{
    if (!client)
        return;
    if (client->rank && client->rank->pmix == client)
        client->rank->pmix = NULL;
    requests_abandon(client);
    strings_free(&client->spawn);
    pmix_forget_interests(client);
    if (client->rank)
        rank_release(client->rank);
    free(client);
}
