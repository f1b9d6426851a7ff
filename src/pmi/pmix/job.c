/* What PMIx tells a rank about its job, and the files that it has. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmix/pmix.h"

void pmix_put_namespace(struct buffer *buffer, const struct service *service, uint32_t world)
{
    char *namespace = text_format(PMIX_NAMESPACE, service->config.secret, world + 1);
    put_string(buffer, namespace);
    free(namespace);
}

uint32_t pmix_world_index(const struct service *service, const char *namespace)
{
    if (!text_starts(namespace, PMIX_PREFIX) || strlen(namespace) <= strlen(PMIX_PREFIX) + SECRET_SIZE)
        return NONE;
    const char *secret = namespace + strlen(PMIX_PREFIX);
    uint32_t number;
    if (!text_same_secret(secret, service->config.secret, SECRET_SIZE) || secret[SECRET_SIZE] != '@' ||
        !text_number(secret + SECRET_SIZE + 1, 1, MAX_RANKS, &number))
        return NONE;
    return number - 1;
}

/* A world's directory or, given a rank, that rank's. */
static char *directory(const struct service *service, const struct view *view, const struct rank *rank)
{
    const char *scratch = service->config.scratch;
    uint32_t number = view->world->index + 1;
    return rank ? text_format("%s/%u/%u", scratch, number, rank->number)
                : text_format("%s/%u", scratch, number);
}

/* Frees the text. */
static void put_and_free(struct buffer *buffer, const char *name, char *text)
{
    put_string(pack_key(buffer, name, TYPE_STRING), text);
    free(text);
}

/* One of a world's nodes, as its description is built. */
struct node {
    uint32_t id, size, leader;
    char *name;
    struct buffer peers;
};

static void put_node(struct buffer *buffer, struct node *node, uint32_t all_ranks)
{
    put_string(pack_info(pack_array(buffer, "pmix.node.arr", 6), "pmix.hname", TYPE_STRING), node->name);
    put_u32(pack_info(buffer, "pmix.nodeid", TYPE_UINT32), node->id);
    put_u32(pack_info(buffer, "pmix.local.size", TYPE_UINT32), node->size);
    put_u32(pack_info(buffer, "pmix.node.size", TYPE_UINT32), all_ranks);
    put_u32(pack_info(buffer, "pmix.lldr", TYPE_RANK), node->leader);
    put_string(pack_info(buffer, "pmix.lpeers", TYPE_STRING), buffer_text(&node->peers));
}

/* A mistake here gives right answers, but without shared memory. These come last, and so override any other
 * node's. */
static void put_own_node(struct buffer *buffer, const struct service *service, const struct view *view,
                         struct node *node)
{
    put_u32(pack_key(buffer, "pmix.local.size", TYPE_UINT32), node->size);
    put_string(pack_key(buffer, "pmix.lpeers", TYPE_STRING), buffer_text(&node->peers));
    put_u16(pack_key(buffer, "pmix.lprocs", TYPE_ARRAY), TYPE_PROC);
    pack_size(buffer, view->rank_count);
    for (uint32_t i = 0; i < view->rank_count; i++) {
        pmix_put_namespace(buffer, service, view->world->index);
        put_u32(buffer, view->ranks[i].number);
    }
}

/* What only a rank's own node knows of it. */
static void put_own_rank(struct buffer *blob, const struct service *service, const struct rank *rank)
{
    const struct world *world = rank->view->world;
    const struct view *parent = world->index ? service_view(service, world->parent) : NULL;
    put_u16(pack_key(blob, "pmix.nrank", TYPE_UINT16), (uint16_t)rank->node_rank);
    if (*service->config.scratch)
        put_and_free(blob, "pmix.pdir", directory(service, rank->view, rank));
    if (rank->cpus && *rank->cpus)
        put_string(pack_key(blob, "pmix.cpuset", TYPE_STRING), rank->cpus);
    if (rank->locality && *rank->locality)
        put_string(pack_key(blob, "pmix.locstr", TYPE_STRING), rank->locality);
    /* libpmix 4 does not look for these in the description of the rank's app. */
    put_u32(pack_key(blob, "pmix.app.size", TYPE_UINT32), world->apps[rank->appnum].count);
    put_string(pack_key(blob, "pmix.app.argv", TYPE_STRING), rank->view->commands.items[rank->appnum]);
    if (*rank->view->directories.items[rank->appnum])
        put_string(pack_key(blob, "pmix.wdir", TYPE_STRING), rank->view->directories.items[rank->appnum]);
    if (parent) {
        put_u8(pack_key(blob, "pmix.spawned", TYPE_BOOL), true);
        pmix_put_namespace(pack_key(blob, "pmix.parent", TYPE_PROC), service, parent->world->index);
        put_u32(blob, world->parent - parent->world->first);
    }
}

/* libpmix tells nodes apart by name, so no other may have this one's, as two ports of one host would. */
static char *name_node(const struct service *service, const struct world *world, uint32_t number, uint32_t id)
{
    const char *name = number < world->hosts.count ? world->hosts.items[number] : "node",
               *own = service->config.host;
    bool unique = number < world->hosts.count && !text_equal(name, own);
    return id == service->config.node ? text_copy(own)
           : unique                   ? text_copy(name)
                                      : text_format("%s-%u", name, id);
}

/* Describes each rank, and gathers what is to be said of their nodes. */
static void put_ranks(struct buffer *buffer, const struct service *service, const struct view *view,
                      struct node *nodes)
{
    const struct world *world = view->world;
    uint32_t *numbers = number_nodes(world->nodes, world->size);
    for (uint32_t rank = 0, app = 0, app_first = 0, own = 0; rank < world->size; rank++) {
        struct node *node = &nodes[numbers[rank]];
        struct buffer blob = {0};
        while (app + 1 < world->app_count && rank - app_first >= world->apps[app].count)
            app_first += world->apps[app++].count;
        if (!node->size)
            *node = (struct node){world->nodes[rank], .leader = rank,
                                  name_node(service, world, numbers[rank], world->nodes[rank])};
        put_format(&node->peers, "%s%u", node->size ? "," : "", rank);
        put_u32(pack_one(&blob), rank);
        put_u16(pack_key(&blob, "pmix.lrank", TYPE_UINT16), (uint16_t)node->size++);
        put_u32(pack_key(&blob, "pmix.appnum", TYPE_UINT32), app);
        put_u32(pack_key(&blob, "pmix.apprank", TYPE_RANK), rank - app_first);
        put_u32(pack_key(&blob, "pmix.grank", TYPE_RANK), world->first + rank);
        put_u32(pack_key(&blob, "pmix.nodeid", TYPE_UINT32), node->id);
        put_string(pack_key(&blob, "pmix.hname", TYPE_STRING), node->name);
        if (node->id == service->config.node && own < view->rank_count)
            put_own_rank(&blob, service, &view->ranks[own++]);
        pack_bytes(pack_key(buffer, "pmix.pblob", TYPE_BYTES), &blob);
    }
    free(numbers);
}

static void put_places(struct buffer *buffer, const struct service *service, const struct view *view)
{
    struct node *nodes = mem_new(view->node_count, sizeof *nodes),
                *own = nodes + (view->rank_count ? view->node_number : view->node_count);
    struct buffer names = {0};
    put_ranks(buffer, service, view, nodes);
    /* libpmix takes the first node whose name fits, and n1.a fits n1.b. */
    if (view->rank_count)
        put_node(buffer, own, GREATER(service->live_count, own->size));
    for (struct node *node = nodes; node < nodes + view->node_count; node++) {
        put_format(&names, "%s%s", names.size ? "," : "", node->name);
        if (node != own)
            put_node(buffer, node, node->size);
    }
    put_string(pack_key(buffer, "pmix.nlist", TYPE_STRING), buffer_text(&names));
    if (view->rank_count)
        put_own_node(buffer, service, view, own);
    for (uint32_t i = 0; i < view->node_count; i++) {
        free(nodes[i].name);
        buffer_free(&nodes[i].peers);
    }
    buffer_free(&names);
    free(nodes);
}

static void put_apps(struct buffer *buffer, const struct view *view)
{
    for (uint32_t i = 0, first = 0; i < view->commands.count; first += view->world->apps[i++].count) {
        const char *wdir = view->directories.items[i];
        put_u32(pack_info(pack_array(buffer, "pmix.app.arr", *wdir ? 5 : 4), "pmix.appnum", TYPE_UINT32), i);
        put_u32(pack_info(buffer, "pmix.app.size", TYPE_UINT32), view->world->apps[i].count);
        put_u32(pack_info(buffer, "pmix.aldr", TYPE_RANK), first);
        put_string(pack_info(buffer, "pmix.app.argv", TYPE_STRING), view->commands.items[i]);
        if (*wdir)
            put_string(pack_info(buffer, "pmix.wdir", TYPE_STRING), wdir);
    }
    /* For MPI_INFO_ENV in Open MPI 5. */
    put_and_free(buffer, "OMPI_APP_SIZES", environment_list_apps(view->world, false));
    put_and_free(buffer, "OMPI_FIRST_RANKS", environment_list_apps(view->world, true));
}

/* It takes some 200 bytes for each rank and each node of the world. */
void pmix_put_job(struct buffer *buffer, const struct service *service, const struct view *view)
{
    const struct service_config *config = &service->config;
    const struct world *world = view->world;
    pmix_put_namespace(pack_one(buffer), service, world->index);
    put_u32(pack_key(buffer, "pmix.job.size", TYPE_UINT32), world->size);
    put_u32(pack_key(buffer, "pmix.univ.size", TYPE_UINT32),
            config->universe ? config->universe : world->size);
    put_u32(pack_key(buffer, "pmix.max.size", TYPE_UINT32), world->size);
    put_u32(pack_key(buffer, "pmix.job.napps", TYPE_UINT32), world->app_count);
    put_u32(pack_key(buffer, "pmix.num.nodes", TYPE_UINT32), view->node_count);
    put_u32(pack_key(buffer, "pmix.offset", TYPE_RANK), world->first);
    put_and_free(buffer, "pmix.jobid", pmi_world_name(service, world->index));
    if (view->mapping && *view->mapping)
        put_string(pack_key(buffer, "pmix.anlmap", TYPE_STRING), view->mapping);
    if (*config->scratch) {
        put_string(pack_key(buffer, "pmix.tmpdir", TYPE_STRING), config->scratch);
        put_and_free(buffer, "pmix.nsdir", directory(service, view, NULL));
        put_u8(pack_key(buffer, "pmix.tdir.rmclean", TYPE_BOOL), true);
    }
    put_apps(buffer, view);
    put_places(buffer, service, view);
}

/* The first request of PMIx_Init, and the one reply without a status. */
void pmix_job_info(const struct call *call, struct reader *body)
{
    const struct service *service = call->client->service;
    const struct rank *rank = call->client->rank;
    (void)body;
    attendance_begin(call->client);
    for (int own = 0; own < 2 && *service->config.scratch; own++) {
        char *path = directory(service, rank->view, own ? rank : NULL);
        service->hooks.make_directory(path);
        free(path);
    }
    struct buffer job = {0};
    pmix_put_job(&job, service, rank->view);
    pmix_send(call->client, call->tag, contents(&job));
    buffer_free(&job);
}

static void register_files(struct client *client, const char *list)
{
    const char *scratch = client->service->config.scratch;
    struct strings paths = {0};
    strings_split(&paths, list, ",");
    for (uint32_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        bool inside = *scratch && text_starts(path, scratch) && path[strlen(scratch)] == '/';
        if (*path == '/' && !inside)
            leftover_files_add(client, path);
    }
    strings_free(&paths);
}

/* Only clean-up is served. A directory is accepted, but never removed on a rank's word. */
void pmix_job_control(const struct call *call, struct reader *body)
{
    bool known = false;
    for (uint32_t count = unpack_list(body); count && !body->bad; count--) {
        unpack_string(body);
        get_u32(body);
    }
    for (uint32_t count = unpack_list(body); count && !body->bad; count--) {
        struct pmix_info info = unpack_info(body);
        known = known || text_starts(info.key, "pmix.reg.cleanup");
        if (text_equal(info.key, "pmix.reg.cleanup"))
            register_files(call->client, unpack_text(info.value));
    }
    if (body->bad)
        return;
    if (!known)
        client_log(call->client, "unsupported PMIx job control");
    struct buffer results = {0};
    pack_list(&results, 0);
    pmix_reply(call, known ? PMIX_SUCCESS : PMIX_NOT_SUPPORTED, &results);
}
