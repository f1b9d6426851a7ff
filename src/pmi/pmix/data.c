/*
 * The data that ranks commit: one blob for readers on their node and one for the others, never decoded.
 * The second spreads with the next barrier; until then it is fetched from its owner's node.
 * A stored blob starts with a u32 that says which of the rank's programs, from 1, committed it.
 */
#include <string.h>

#include "pmi/pmix/pmix.h"

enum { SCOPE_NEAR = 1, SCOPE_FAR = 2 };

static void commit(struct client *client, enum space space, struct reader data)
{
    if (data.bad && client->committed)
        return;
    struct buffer blob = {0};
    put_u32(&blob, client->rank->pmix_runs);
    put_raw(&blob, data.data, data.size);
    store_put(client, space, client->rank->proc, "", contents(&blob));
    buffer_free(&blob);
}

/* A scope that is sent again has all its earlier data too. */
void pmix_commit(const struct call *call, struct reader *body)
{
    struct reader near = ABSENT, far = ABSENT;
    while (body->size) {
        uint8_t scope = get_u8(unpack_one(body));
        get_u8(unpack_one(body));
        struct reader data = unpack_bytes(body);
        if (scope == SCOPE_NEAR)
            near = data;
        else if (scope == SCOPE_FAR)
            far = data;
    }
    if (body->bad)
        return;
    commit(call->client, SPACE_NEAR, near);
    commit(call->client, SPACE_FAR, far);
    commit(call->client, SPACE_BLOB, far);
    call->client->committed = true;
    pmix_reply(call, call->client->error ? PMIX_ERROR : PMIX_SUCCESS, NULL);
}

static uint32_t run_of(struct reader blob)
{
    return get_u32(&blob);
}

/* The node of a proc that has ended may be lost, and nothing would tell the asker so. */
bool pmix_head_answers(const struct service *service, const struct question *fetch)
{
    struct reader body = fetch->body;
    return service->config.node == HEAD && service_proc_state(service, get_u32(&body)) != ALIVE;
}

/* The body: the proc, the earliest run that will do, and whether to wait for it. */
void pmix_on_fetch(struct service *service, struct question *question)
{
    uint32_t proc = get_u32(&question->body), run = get_u32(&question->body);
    bool wait = get_u8(&question->body);
    enum space space = question->node == service_node(service, proc) ? SPACE_NEAR : SPACE_FAR;
    struct reader blob = store_get(service, space, proc, "");
    if (!blob.bad && run_of(blob) >= run)
        question_answer(service, question, DONE, blob);
    else if (wait && service_proc_state(service, proc) == ALIVE)
        question_park(service, question, space, proc, "");
    else
        question_answer(service, question, MISSING, NOTHING);
}

/* Whatever the key, the reply is the whole blob, which the client keeps. */
static void reply_blob(const struct call *call, const char *namespace, uint32_t number, struct reader blob)
{
    struct buffer bytes = {0}, rest = {0};
    get_u32(&blob);
    put_string(pack_one(&bytes), namespace);
    put_u32(&bytes, number);
    put_raw(&bytes, blob.data, blob.size);
    pack_bytes(pack_one(&rest), &bytes);
    pmix_reply(call, PMIX_SUCCESS, &rest);
}

static void finish_fetch(const struct call *call, enum outcome outcome, struct reader blob)
{
    struct service *service = call->client->service;
    if (outcome != DONE) {
        pmix_finish(call, outcome, blob);
        return;
    }
    struct reader body = call->echo;
    get_u8(unpack_one(&body));
    const char *namespace = unpack_string(unpack_one(&body));
    uint32_t number = get_u32(unpack_one(&body));
    uint32_t proc = service->views[pmix_world_index(service, namespace)]->world->first + number;
    if (!service_rank(service, proc))
        store_keep(service, SPACE_BLOB, proc, "", blob);
    reply_blob(call, namespace, number, blob);
}

void pmix_get(const struct call *call, struct reader *body)
{
    const struct client *client = call->client;
    const struct service *service = client->service;
    const char *namespace = unpack_string(unpack_one(body));
    uint32_t number = get_u32(unpack_one(body));
    struct pmix_options options = unpack_options(body);
    const char *key = body->size ? unpack_string(unpack_one(body)) : ""; /* libpmix 3.1 sends none */
    const struct view *view = body->bad ? NULL : pmix_world(call, namespace);
    if (!view)
        return;
    if (number >= view->world->size || text_starts(key, "pmix.")) {
        pmix_reply(call, PMIX_NOT_FOUND, NULL);
        return;
    }
    uint32_t proc = view->world->first + number, node = view->world->nodes[number];
    /* Until a barrier has brought the new blobs, those of a script's last program are still about. */
    uint32_t run = view == client->rank->view && !client->fenced ? client->rank->pmix_runs : 1;
    bool near = node == service->config.node, failed = service->proc_states[proc] == FAILED;
    struct reader blob = store_get(service, near ? SPACE_NEAR : SPACE_BLOB, proc, "");
    /* A copy that lacks the key may be older than its owner's last commit. */
    if (run_of(blob) >= run &&
        (near || failed || options.immediate || memmem(blob.data, blob.size, key, strlen(key) + 1))) {
        reply_blob(call, namespace, number, blob);
    } else if (failed) {
        pmix_reply(call, PMIX_NOT_FOUND, NULL);
    } else {
        struct buffer fetch = {0};
        put_u32(&fetch, proc);
        put_u32(&fetch, run);
        put_u8(&fetch, !options.immediate && proc != client->rank->proc);
        struct request *request = request_hold(call, finish_fetch);
        request->target = near ? NONE : proc;
        request->timeout = options.timeout;
        request_ask(request, TOPIC_FETCH, node, &fetch);
    }
}
