/*
 * The key-value store. A key is a space, an owner within it, and a name.
 *
 * A key of a shared space is "fresh" from its put until it leaves with a barrier's message. It is fresh
 * again on each node up to the head, whose next release takes it to every node.
 */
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

static bool is_fresh(const struct service *service, struct reader key)
{
    return !table_get(&service->fresh_set, key).bad;
}

static void set_fresh(struct service *service, struct reader key, struct reader value)
{
    table_set(&service->store, key, value);
    if (!is_shared(key) || is_fresh(service, key))
        return;
    table_set(&service->fresh_set, key, NOTHING);
    put_bytes(&service->fresh, key.data, key.size);
}

/* A value that waits here to go up is newer than any that comes down. */
static void set_known(struct service *service, struct reader key, struct reader value)
{
    if (!is_fresh(service, key))
        table_set(&service->store, key, value);
}

struct reader store_get(const struct service *service, enum space space, uint32_t owner, const char *name)
{
    struct buffer key = store_key(space, owner, name);
    struct reader value = table_get(&service->store, contents(&key));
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
    int64_t growth = cost(&key, value) - cost(&key, table_get(&service->store, contents(&key)));
    if (client->rank->stored + growth > MAX_STORED) {
        client_fail(client, "it has stored more than 16 MiB of keys and values");
    } else {
        client->rank->stored += growth;
        if (value.bad)
            table_remove(&service->store, contents(&key));
        else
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

void store_await(struct request *request, enum space space, uint32_t owner, const char *name)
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
        struct reader key = get_bytes(&keys), value = table_get(&service->store, key);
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
