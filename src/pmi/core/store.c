/*
 * The key-value store. A key is a space, an owner within it, and a name.
 *
 * A key of a shared space is "fresh" from its put until it leaves with a barrier's message. It is fresh
 * again on each node up to the head, whose next release takes it to every node.
 *
 * Each world has a table for its keys, so that they can be dropped together. Those of procs have no name.
 */
#include <stdlib.h>

#include "pmi/core/internal.h"

enum { PIECE = 256 << 10, ENTRY_COST = 64 };

static struct buffer store_key(enum space space, uint32_t owner, const char *name)
{
    struct buffer key = {0};
    put_u8(&key, space);
    put_u32(&key, owner);
    put_text(&key, name);
    return key;
}

static bool is_shared(struct reader key)
{
    return key.size && (uint8_t)key.data[0] <= SPACE_BLOB;
}

/* The index of the world that owns the key, or NONE if a proc does. */
static uint32_t owning_world(struct reader key)
{
    enum space space = get_u8(&key);
    bool by_world = space == SPACE_KEY || (space >= SPACE_ATTRIBUTE && space <= SPACE_LEFTOVER);
    return by_world ? get_u32(&key) : NONE;
}

static struct reader get(const struct service *service, struct reader key)
{
    uint32_t world = owning_world(key);
    if (world == NONE)
        return table_get(&service->store, key);
    return world < service->world_store_count ? table_get(&service->world_stores[world], key) : ABSENT;
}

static bool is_retired(const struct service *service, struct reader key)
{
    uint32_t world = owning_world(key);
    if (world != NONE)
        return world < service->view_count && service->views[world]->retired;
    const struct view *view = get_u8(&key) <= SPACE_FAR ? service_view(service, get_u32(&key)) : NULL;
    return view && view->retired;
}

/* A `bad` value removes the key. A key may come before its world, or after that is retired. */
static void set(struct service *service, struct reader key, struct reader value)
{
    uint32_t world = owning_world(key);
    if ((world != NONE && world >= MAX_RANKS) || (!value.bad && is_retired(service, key)))
        return;
    while (world != NONE && service->world_store_count <= world)
        *APPEND(service->world_stores, service->world_store_count) = (struct table){0};
    struct table *table = world == NONE ? &service->store : &service->world_stores[world];
    if (value.bad)
        table_remove(table, key);
    else
        table_set(table, key, value);
}

static bool is_fresh(const struct service *service, struct reader key)
{
    return !table_get(&service->fresh_set, key).bad;
}

static void set_fresh(struct service *service, struct reader key, struct reader value)
{
    set(service, key, value);
    if (!is_shared(key) || is_fresh(service, key) || get(service, key).bad)
        return;
    table_set(&service->fresh_set, key, NOTHING);
    put_bytes(&service->fresh, key.data, key.size);
}

/* A value that waits here to go up is newer than any that comes down. */
static void set_known(struct service *service, struct reader key, struct reader value)
{
    if (!is_fresh(service, key))
        set(service, key, value);
}

struct reader store_get(const struct service *service, enum space space, uint32_t owner, const char *name)
{
    struct buffer key = store_key(space, owner, name);
    struct reader value = get(service, contents(&key));
    buffer_free(&key);
    return value;
}

static int64_t cost(const struct buffer *key, struct reader value)
{
    return value.bad ? 0 : (int64_t)(ENTRY_COST + key->size + value.size);
}

void store_put(struct client *client, enum space space, uint32_t owner, const char *name, struct reader value)
{
    struct service *service = client->service;
    struct buffer key = store_key(space, owner, name);
    int64_t growth = cost(&key, value) - cost(&key, get(service, contents(&key)));
    if (client->rank->stored + growth > MAX_STORED) {
        client_fail(client, "it has stored more than 16 MiB of keys and values");
    } else {
        client->rank->stored += growth;
        set_fresh(service, contents(&key), value);
        questions_wake(service, space, owner, name);
    }
    buffer_free(&key);
}

void store_keep(struct service *service, enum space space, uint32_t owner, const char *name,
                struct reader value)
{
    struct buffer key = store_key(space, owner, name);
    set_known(service, contents(&key), value);
    buffer_free(&key);
}

void store_await(struct pending_request *request, enum space space, uint32_t owner, const char *name)
{
    struct buffer body = {0};
    put_u8(&body, space);
    put_u32(&body, owner);
    put_string(&body, name);
    request_ask(request, TOPIC_AWAIT, request->call.client->service->config.node, &body);
}

void store_on_await(struct service *service, struct question *question)
{
    enum space space = get_u8(&question->body);
    uint32_t owner = get_u32(&question->body);
    const char *name = get_string(&question->body);
    struct reader value = store_get(service, space, owner, name);
    if (value.bad)
        question_park(service, question, space, owner, name);
    else
        question_answer(service, question, DONE, value);
}

static void send_on(struct service *service, struct buffer *message, struct buffer *pairs)
{
    put_raw(message, pairs->data, pairs->size);
    if (service->config.node == HEAD)
        service->hooks.send_down(ALL_NODES, contents(message));
    else
        service->hooks.send_up(contents(message));
    buffer_free(message);
    buffer_free(pairs);
}

void store_spread(struct service *service, struct buffer *message)
{
    struct buffer pairs = {0};
    for (struct reader keys = contents(&service->fresh); keys.size;) {
        struct reader key = get_bytes(&keys), value = get(service, key);
        put_bytes(&pairs, key.data, key.size);
        put_bytes(&pairs, value.data, value.size);
        if (pairs.size >= PIECE) {
            struct buffer piece = {0};
            put_u8(&piece, TOPIC_KEYS);
            send_on(service, &piece, &pairs);
        }
    }
    send_on(service, message, &pairs);
    buffer_free(&service->fresh);
    table_free(&service->fresh_set);
}

void store_absorb(struct service *service, struct reader pairs, bool from_child)
{
    while (pairs.size) {
        struct reader key = get_bytes(&pairs), value = get_bytes(&pairs);
        if (pairs.bad || !is_shared(key))
            return;
        if (from_child)
            set_fresh(service, key, value);
        else
            set_known(service, key, value);
    }
}

static void forget_fresh(struct service *service)
{
    struct buffer kept = {0};
    for (struct reader keys = contents(&service->fresh); keys.size;) {
        struct reader key = get_bytes(&keys);
        if (is_retired(service, key))
            table_remove(&service->fresh_set, key);
        else
            put_bytes(&kept, key.data, key.size);
    }
    buffer_free(&service->fresh);
    service->fresh = kept;
}

void store_forget(struct service *service, const struct world *world)
{
    forget_fresh(service);
    if (world->index < service->world_store_count)
        table_free(&service->world_stores[world->index]);
    for (uint32_t i = 0; i < world->size; i++)
        for (enum space space = SPACE_BLOB; space <= SPACE_FAR; space++)
            store_keep(service, space, world->first + i, "", ABSENT);
}

void store_free(struct service *service)
{
    for (uint32_t i = 0; i < service->world_store_count; i++)
        table_free(&service->world_stores[i]);
    free(service->world_stores);
    table_free(&service->store);
    table_free(&service->fresh_set);
    buffer_free(&service->fresh);
}
