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

/* Starts a field of one KVAL. Its element must follow, of exactly the type that libpmix expects. */
static struct buffer *key(struct buffer *buffer, const char *name, enum pmix_type type)
{
    put_string(pack_one(buffer), name);
    put_u16(buffer, type);
    return buffer;
}

/* A world's directory or, given a rank, that rank's. */
static char *directory(const struct service *service, const struct view *view, const struct rank *rank)
{
    const char *scratch = service->config.scratch;
    uint32_t number = view->world->index + 1;
    return rank ? text_format("%s/%u/%u", scratch, number, rank->number)
                : text_format("%s/%u", scratch, number);
}

static void put_directory(struct buffer *buffer, const char *name, char *path)
{
    put_string(key(buffer, name, TYPE_STRING), path);
    free(path);
}

/* A mistake here gives right answers, but without shared memory. libpmix 3.1 reads only the array. */
static void put_node(struct buffer *buffer, const struct service *service, const struct view *view)
{
    struct buffer peers = {0};
    for (uint32_t i = 0; i < view->rank_count; i++)
        put_format(&peers, "%s%u", i ? "," : "", view->ranks[i].number);
    put_u16(key(buffer, "pmix.node.arr", TYPE_ARRAY), TYPE_INFO);
    pack_size(buffer, 4);
    put_string(pack_info(buffer, "pmix.hname", TYPE_STRING), service->config.host);
    put_u32(pack_info(buffer, "pmix.nodeid", TYPE_UINT32), service->config.node);
    put_u32(pack_info(buffer, "pmix.local.size", TYPE_UINT32), view->rank_count);
    put_string(pack_info(buffer, "pmix.lpeers", TYPE_STRING), buffer_text(&peers));
    put_u32(key(buffer, "pmix.local.size", TYPE_UINT32), view->rank_count);
    put_string(key(buffer, "pmix.lpeers", TYPE_STRING), buffer_text(&peers));
    buffer_free(&peers);
}

static void put_rank(struct buffer *buffer, const struct service *service, const struct rank *rank)
{
    struct buffer blob = {0};
    put_u32(pack_one(&blob), rank->number);
    put_u16(key(&blob, "pmix.lrank", TYPE_UINT16), (uint16_t)(rank - rank->view->ranks));
    put_u16(key(&blob, "pmix.nrank", TYPE_UINT16), (uint16_t)rank->node_rank);
    put_u32(key(&blob, "pmix.appnum", TYPE_UINT32), rank->appnum);
    put_u32(key(&blob, "pmix.nodeid", TYPE_UINT32), service->config.node);
    put_string(key(&blob, "pmix.hname", TYPE_STRING), service->config.host);
    if (*service->config.scratch)
        put_directory(&blob, "pmix.pdir", directory(service, rank->view, rank));
    if (rank->cpus && *rank->cpus)
        put_string(key(&blob, "pmix.cpuset", TYPE_STRING), rank->cpus);
    if (rank->locality && *rank->locality)
        put_string(key(&blob, "pmix.locstr", TYPE_STRING), rank->locality);
    pack_bytes(key(buffer, "pmix.pblob", TYPE_BYTES), &blob);
}

/* It describes only the ranks of this node, so that it does not grow with the job. */
void pmix_put_job(struct buffer *buffer, const struct service *service, const struct view *view)
{
    const struct service_config *config = &service->config;
    const struct world *world = view->world;
    pmix_put_namespace(pack_one(buffer), service, world->index);
    put_u32(key(buffer, "pmix.job.size", TYPE_UINT32), world->size);
    put_u32(key(buffer, "pmix.univ.size", TYPE_UINT32), config->universe ? config->universe : world->size);
    put_u32(key(buffer, "pmix.max.size", TYPE_UINT32), world->size);
    put_u32(key(buffer, "pmix.job.napps", TYPE_UINT32), world->app_count);
    put_u32(key(buffer, "pmix.num.nodes", TYPE_UINT32), view->node_count);
    if (*config->scratch) {
        put_string(key(buffer, "pmix.tmpdir", TYPE_STRING), config->scratch);
        put_directory(buffer, "pmix.nsdir", directory(service, view, NULL));
        put_u8(key(buffer, "pmix.tdir.rmclean", TYPE_BOOL), true);
    }
    if (view->rank_count)
        put_node(buffer, service, view);
    for (uint32_t i = 0; i < view->rank_count; i++)
        put_rank(buffer, service, &view->ranks[i]);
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
