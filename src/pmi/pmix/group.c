/*
 * The PMIx collectives. Malformed options are passed over, because libpmix 6.1 cuts one short
 * in a connect. Ranks that have ended count as having entered, so that MPI_Finalize returns for the others.
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmix/pmix.h"

enum { MAX_GROUP_NAME = 512 };

/* Reads a list of PROCs. Returns false if that is malformed, or if the reply is taken care of. */
static bool unpack_members(const struct call *call, struct reader *body, struct buffer *members)
{
    const struct world *own = call->client->rank->view->world;
    struct range *ranges = NULL;
    uint32_t count = 0, listed = unpack_list(body);
    while (count < listed) {
        const char *namespace = unpack_string(body);
        uint32_t number = get_u32(body);
        const struct view *view = body->bad ? NULL : pmix_world(call, namespace);
        if (!view)
            break;
        const struct world *world = view->world;
        if (number >= world->size && number != PMIX_ALL_RANKS) {
            pmix_reply(call, PMIX_BAD_PARAMETER, NULL);
            break;
        }
        *APPEND(ranges, count) = number == PMIX_ALL_RANKS ? (struct range){world->first, world->size}
                                                          : (struct range){world->first + number, 1};
    }
    bool whole = count == listed && !body->bad;
    if (whole && !listed)
        *APPEND(ranges, count) = (struct range){own->first, own->size};
    if (whole)
        barrier_put_members(members, ranges, count);
    free(ranges);
    return whole;
}

static void reply(const struct call *call, enum outcome outcome, struct buffer *rest)
{
    pmix_reply(call,
               outcome == DONE || outcome == MISSING ? PMIX_SUCCESS
               : outcome == TIMED_OUT                ? PMIX_TIMEOUT
                                                     : PMIX_BAD_PARAMETER,
               rest);
}

static void finish_fence(const struct call *call, enum outcome outcome, struct reader data)
{
    (void)data;
    call->client->fenced |= outcome != TIMED_OUT && call->client->committed;
    reply(call, outcome, NULL);
}

static struct pmix_options peek_options(struct reader rest)
{
    return unpack_options(&rest);
}

static void enter(const struct call *call, struct reader *body, finisher *finish, enum collective kind)
{
    struct buffer members = {0};
    if (unpack_members(call, body, &members))
        barrier_enter(call, finish, kind, "", contents(&members), peek_options(*body).timeout);
    buffer_free(&members);
}

void pmix_fence(const struct call *call, struct reader *body)
{
    enter(call, body, finish_fence, FENCE);
}

void pmix_disconnect(const struct call *call, struct reader *body)
{
    enter(call, body, finish_fence, DISCONNECT);
}

/* Describes each of the other worlds that were named. */
static void finish_connect(const struct call *call, enum outcome outcome, struct reader data)
{
    const struct service *service = call->client->service;
    bool *described = mem_new(service->view_count, sizeof *described);
    struct buffer jobs = {0};
    struct reader body = call->echo;
    (void)data;
    described[call->client->rank->view->world->index] = true;
    get_u8(unpack_one(&body));
    for (uint32_t count = unpack_list(&body); count; count--) {
        uint32_t index = pmix_world_index(service, unpack_string(&body));
        get_u32(&body);
        if (described[index])
            continue;
        described[index] = true;
        struct buffer job = {0};
        pmix_put_job(&job, service, service->views[index]);
        pack_bytes(pack_one(&jobs), &job);
    }
    free(described);
    reply(call, outcome, &jobs);
}

void pmix_connect(const struct call *call, struct reader *body)
{
    enter(call, body, finish_connect, CONNECT);
}

/* The keys under which a node knows a group's name by its context id, and what a member has told the group.
 * Handed over. */
static char *context_key(uint64_t context)
{
    return text_format("context %llu", (unsigned long long)context);
}

static char *info_key(uint32_t number, struct reader name)
{
    return text_format("pmix.grp.info %u %.*s", number, (int)name.size, name.data);
}

bool pmix_put_group_value(struct buffer *out, const struct client *client, const struct view *view,
                          uint32_t number, const char *key, uint64_t context)
{
    enum { QUALIFIER = 8 };
    char *by_context = context_key(context),
         *by_member = info_key(
             number, store_get(client->service, SPACE_GROUP, client->rank->view->world->index, by_context));
    struct reader infos = store_get(client->service, SPACE_KEY, view->world->index, by_member);
    free(by_context);
    free(by_member);
    uint16_t type = get_u16(&infos), item_type = get_u16(&infos);
    bool listed = type == TYPE_ARRAY && item_type == TYPE_INFO;
    for (uint32_t count = listed ? unpack_count(&infos, TYPE_SIZE) : 0; count && !infos.bad; count--) {
        struct pmix_info info = unpack_info(&infos);
        if (infos.bad || !text_equal(info.key, key))
            continue;
        put_string(pack_array(out, "pmix.qual.val", 2), key);
        put_u32(out, 0);
        put_raw(out, info.value.data, info.value.size);
        put_string(out, "pmix.grp.ctxid");
        put_u32(out, QUALIFIER);
        put_u16(out, TYPE_SIZE);
        pack_size(out, context);
        return true;
    }
    return false;
}

/*
 * The echo is the name and the list of members. This is the one layout that depends on the client's
 * version.
 */
static void finish_construct(const struct call *call, enum outcome outcome, struct reader data)
{
    struct buffer rest = {0};
    struct reader members = call->echo;
    const char *name = unpack_string(unpack_one(&members));
    uint32_t context = get_u32(&data);
    char *key = context_key(context);
    if (context &&
        !store_get(call->client->service, SPACE_GROUP, call->client->rank->view->world->index, "informed")
             .bad)
        store_keep(call->client->service, SPACE_GROUP, call->client->rank->view->world->index, key,
                   reader_of(name, strlen(name)));
    free(key);
    if (call->client->version >= 0x040204)
        put_raw(&rest, members.data, members.size);
    if (call->client->version >= 0x060000)
        put_u8(pack_one(&rest), true);
    pack_size(pack_one(&rest), context);
    reply(call, outcome, &rest);
}

/* The key under which a rank remembers the members of one of its groups. Handed over. */
static char *group_key(const struct client *client, const char *name)
{
    return text_format("%u %s", client->rank->number, name);
}

/* It spreads with the group's barrier. Groups' names are kept only in a world that has given such info. */
static void keep_info(struct client *client, const char *name, struct reader info)
{
    uint32_t world = client->rank->view->world->index;
    char *key = info_key(client->rank->number, reader_of(name, strlen(name)));
    store_put(client, SPACE_KEY, world, key, info);
    store_keep(client->service, SPACE_GROUP, world, "informed", NOTHING);
    free(key);
}

void pmix_construct(const struct call *call, struct reader *body)
{
    struct reader list = *body;
    const char *name = unpack_string(unpack_one(body));
    struct buffer members = {0};
    if (!unpack_members(call, body, &members))
        return;
    list.size -= body->size;
    if (strlen(name) > MAX_GROUP_NAME) {
        pmix_reply(call, PMIX_BAD_PARAMETER, NULL);
    } else {
        char *key = group_key(call->client, name);
        store_put(call->client, SPACE_GROUP, call->client->rank->view->world->index, key, contents(&members));
        free(key);
        struct pmix_options options = peek_options(*body);
        if (options.group_info.size)
            keep_info(call->client, name, options.group_info);
        barrier_enter(&(struct call){call->client, call->tag, list}, finish_construct, CONSTRUCT, name,
                      contents(&members), options.timeout);
    }
    buffer_free(&members);
}

/* What follows the name varies with the version, so the members are those that we remember. */
void pmix_destruct(const struct call *call, struct reader *body)
{
    struct client *client = call->client;
    const char *name = unpack_string(unpack_one(body));
    if (body->bad)
        return;
    uint32_t world = client->rank->view->world->index;
    char *key = group_key(client, name);
    struct reader members = store_get(client->service, SPACE_GROUP, world, key);
    if (members.bad) {
        pmix_reply(call, PMIX_NOT_FOUND, NULL);
    } else {
        barrier_enter(call, finish_fence, DESTRUCT, name, members, 0);
        store_put(client, SPACE_GROUP, world, key, ABSENT);
    }
    free(key);
}
