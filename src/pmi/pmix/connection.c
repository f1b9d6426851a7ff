/* A PMIx connection: its handshake, its frames and the table of commands. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmix/pmix.h"

enum {
    HEADER_SIZE = 12, /* index, tag and length */
    FIRST_REQUEST_TAG = 100,
    WORLD_TIMEOUT = 10000,
};

void pmix_send(const struct client *client, uint32_t tag, struct reader body)
{
    struct buffer message = {0};
    put_u32(&message, 0);
    put_u32(&message, tag);
    put_u32(&message, (uint32_t)body.size);
    put_raw(&message, "\0\0\0", client->padding);
    put_raw(&message, body.data, body.size);
    client_send(client, &message);
}

void pmix_reply(const struct call *call, enum pmix_status status, struct buffer *rest)
{
    struct buffer body = {0};
    put_u32(pack_one(&body), (uint32_t)status);
    if (rest && status == PMIX_SUCCESS)
        put_raw(&body, rest->data, rest->size);
    if (rest)
        buffer_free(rest);
    pmix_send(call->client, call->tag, contents(&body));
    buffer_free(&body);
}

/* No reply: the caller then waits to be killed, and cannot be taken for a second failure. */
static void pmix_abort(const struct call *call, struct reader *body)
{
    int code = (int)get_u32(unpack_one(body));
    const char *text = unpack_string(unpack_one(body));
    if (!body->bad)
        call->client->service->hooks.abort(call->client->rank->proc, code, text);
}

/* The next program of a script may connect before we see this one close. */
static void pmix_finalize(const struct call *call, struct reader *body)
{
    struct rank *rank = call->client->rank;
    (void)body;
    if (rank->pmix == call->client) {
        rank->pmix = NULL;
        rank->unfinished[CLIENT_PMIX] = false;
        questions_wake(call->client->service, SPACE_NEAR, rank->proc, "");
        questions_wake(call->client->service, SPACE_FAR, rank->proc, "");
    }
    pmix_reply(call, PMIX_SUCCESS, NULL);
}

static void serve(const struct call *call)
{
    static pmix_handler *const handlers[] = {
        [PMIX_JOB_INFO] = pmix_job_info,
        [PMIX_ABORT] = pmix_abort,
        [PMIX_COMMIT] = pmix_commit,
        [PMIX_FENCE] = pmix_fence,
        [PMIX_GET] = pmix_get,
        [PMIX_FINALIZE] = pmix_finalize,
        [PMIX_PUBLISH] = pmix_publish,
        [PMIX_LOOKUP] = pmix_lookup,
        [PMIX_UNPUBLISH] = pmix_unpublish,
        [PMIX_SPAWN] = pmix_spawn,
        [PMIX_CONNECT] = pmix_connect,
        [PMIX_DISCONNECT] = pmix_disconnect,
        [PMIX_NOTIFY] = pmix_notify,
        [PMIX_REGISTER] = pmix_register_events,
        [PMIX_DEREGISTER] = pmix_deregister_events,
        [PMIX_JOB_CONTROL] = pmix_job_control,
        [PMIX_GROUP_CONSTRUCT] = pmix_construct,
        [PMIX_GROUP_DESTRUCT] = pmix_destruct,
    };
    struct reader body = call->echo;
    uint8_t command = get_u8(unpack_one(&body));
    if (!body.bad && command < COUNT(handlers) && handlers[command]) {
        handlers[command](call, &body);
    } else if (!body.bad) {
        client_log(call->client, "unsupported PMIx command %u", command);
        pmix_reply(call, PMIX_NOT_SUPPORTED, NULL);
    }
    if (body.bad) {
        pmix_reply(call, PMIX_CANNOT_UNPACK, NULL);
        client_fail(call->client, "a PMIx request is malformed");
    }
}

void pmix_finish(const struct call *call, enum outcome outcome, struct reader data)
{
    static const enum pmix_status statuses[OUTCOME_COUNT] = {
        [DONE] = PMIX_SUCCESS,        [REFUSED] = PMIX_BAD_PARAMETER, [MISSING] = PMIX_NOT_FOUND,
        [TAKEN] = PMIX_DUPLICATE_KEY, [TIMED_OUT] = PMIX_TIMEOUT,
    };
    (void)data;
    if (outcome == TRY_AGAIN)
        serve(call);
    else
        pmix_reply(call, statuses[outcome], NULL);
}

static void finish_world(const struct call *call, enum outcome outcome, struct reader data)
{
    pmix_finish(call, outcome == DONE ? TRY_AGAIN : MISSING, data);
}

const struct view *pmix_world(const struct call *call, const char *namespace)
{
    const struct service *service = call->client->service;
    uint32_t index = pmix_world_index(service, namespace);
    if (index < service->view_count)
        return service->views[index];
    if (index == NONE) {
        pmix_reply(call, PMIX_NOT_FOUND, NULL);
        return NULL;
    }
    /* A rank can hear of a spawned world through MPI before its node does through the tree. */
    struct pending_request *request = request_hold(call, finish_world);
    request->timeout = WORLD_TIMEOUT;
    store_await(request, SPACE_WORLD, index, "");
    return NULL;
}

static size_t pmix_engine(struct client *client, struct reader input)
{
    struct reader header = get_raw(&input, HEADER_SIZE + client->padding);
    get_u32(&header);
    uint32_t tag = get_u32(&header), size = get_u32(&header);
    if (size > MAX_PMIX_REQUEST)
        return client_fail(client, "a PMIx request is longer than 4 MiB");
    struct reader body = get_raw(&input, size);
    if (input.bad)
        return 0;
    if (tag >= FIRST_REQUEST_TAG) /* the others are heartbeats */
        serve(&(struct call){client, tag, body});
    return HEADER_SIZE + client->padding + size;
}

static const char *get_terminated(struct reader *reader)
{
    return get_raw(reader, strnlen(reader->data, reader->size) + 1).data;
}

static uint32_t parse_version(const char *text)
{
    uint32_t version = 0;
    for (int i = 0; i < 3; i++) {
        char *end;
        unsigned long part = strtoul(text, &end, 10);
        version = version << 8 | (uint32_t)LESSER(part, 255);
        text = end + (*end == '.');
    }
    return version;
}

/* Returns NULL, or why not. The reasons quote nothing: the namespace holds the secret. */
static const char *admit(struct client *client, struct reader hello)
{
    const struct service *service = client->service;
    get_terminated(&hello); /* the security module and its credential, which are mere claims */
    get_bytes(&hello);
    if (get_u8(&hello) != 0)
        return "PMIx tools are not served";
    uint32_t index = pmix_world_index(service, get_terminated(&hello));
    uint32_t number = get_u32(&hello);
    client->version = parse_version(get_terminated(&hello));
    if (hello.bad)
        return "a PMIx handshake is malformed";
    if (index >= service->view_count)
        return "a PMIx client is not of this job";
    const struct world *world = service->views[index]->world;
    struct rank *rank = number < world->size ? service_rank(service, world->first + number) : NULL;
    if (!rank || service->proc_states[rank->proc] != ALIVE)
        return "a PMIx client names a rank that does not run on this node";
    if (rank->pmix)
        return "a PMIx client names a rank that is connected already";
    client->rank = rank;
    rank->view->users++;
    client->engine = pmix_engine;
    rank->pmix = client;
    rank->pmix_runs++;
    rank->began = rank->unfinished[CLIENT_PMIX] = true;
    return NULL;
}

size_t pmix_handshake(struct client *client, struct reader input)
{
    struct reader header = get_raw(&input, HEADER_SIZE);
    if (!input.size)
        return 0;
    /* A 64-bit client pads its headers with zeros. A 32-bit one goes straight on, here with a name. */
    client->padding = input.data[0] ? 0 : 4;
    get_raw(&input, client->padding);
    uint32_t size; /* in host order, this once */
    memcpy(&size, header.data + 8, sizeof size);
    if (size > MAX_HANDSHAKE)
        return client_fail(client, "a PMIx handshake is longer than 1 KiB");
    struct reader hello = get_raw(&input, size);
    if (input.bad)
        return 0;
    client->error = admit(client, hello);
    struct buffer answer = {0};
    put_u32(&answer, (uint32_t)(client->error ? PMIX_BAD_CREDENTIAL : PMIX_SUCCESS));
    if (!client->error)
        put_u32(&answer, 0);
    client_send(client, &answer);
    return HEADER_SIZE + client->padding + size;
}
