/*
 * The data that ranks commit: one blob for readers on their node and one for the others, never decoded.
 * The second spreads with the next barrier; until then it is fetched from its owner's node.
 * A stored blob starts with a u32 that says which of the rank's programs, from 1, committed it.
 */
#include <string.h>

#include "pmi/pmix/pmix.h"

enum { SCOPE_NEAR = 1, SCOPE_FAR = 2, LATER_COMMIT = 2000 };

static void commit(struct client *client, enum space space, struct reader data)
{
    if (data.bad && client->committed)
        return;
    struct buffer blob = {0};
    struct reader earlier = store_get(client->service, space, client->rank->proc, "");
    /* From libpmix 7 on, a commit holds only what has changed. Of two values for a key, a reader keeps the
     * later. */
    if (client->committed && client->version >= 0x070000)
        put_raw(&blob, earlier.data, earlier.size);
    else
        put_u32(&blob, client->rank->pmix_runs);
    put_raw(&blob, data.data, data.size);
    store_put(client, space, client->rank->proc, "", contents(&blob));
    buffer_free(&blob);
}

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

/* Open MPI asks for keys such as btl.tcp.4.1, which a peer that lacks that component never puts. */
static bool names_component(const char *key)
{
    unsigned dots = 0;
    for (; *key; key++)
        dots += *key == '.';
    return dots >= 3;
}

/* Whether a blob has the key, as far as can be told without decoding it. Every blob has "". */
static bool has_key(struct reader blob, const char *key)
{
    struct buffer packed = {0};
    put_string(&packed, key);
    bool found = !*key || memmem(blob.data, blob.size, packed.data, packed.size);
    buffer_free(&packed);
    return found;
}

/* Whether a rank here may yet commit the key for this reader. */
static bool may_come(const struct service *service, uint32_t proc, enum space space, const char *key)
{
    const struct rank *rank = service_rank(service, proc);
    return rank && rank->pmix &&
           !has_key(store_get(service, space == SPACE_NEAR ? SPACE_FAR : SPACE_NEAR, proc, ""), key);
}

/* The body: the proc, the earliest run that will do, whether to wait for it, and the key. */
void pmix_on_fetch(struct service *service, struct question *question)
{
    uint32_t proc = get_u32(&question->body), run = get_u32(&question->body);
    bool wait = get_u8(&question->body);
    const char *key = get_string(&question->body);
    enum space space = question->node == service_node(service, proc) ? SPACE_NEAR : SPACE_FAR;
    struct reader blob = store_get(service, space, proc, "");
    if (!blob.bad && run_of(blob) >= run &&
        (has_key(blob, key) || !wait || !may_come(service, proc, space, key)))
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
    struct reader body = call->echo;
    get_u8(unpack_one(&body));
    const char *namespace = unpack_string(unpack_one(&body));
    uint32_t number = get_u32(unpack_one(&body));
    if (outcome != DONE) {
        pmix_finish(call, outcome == TIMED_OUT && !unpack_options(&body).timeout ? MISSING : outcome, blob);
        return;
    }
    uint32_t proc = service->views[pmix_world_index(service, namespace)]->world->first + number;
    if (!service_rank(service, proc))
        store_keep(service, SPACE_BLOB, proc, "", blob);
    reply_blob(call, namespace, number, blob);
}

/* For a get that names no rank: the first rank whose data, as far as this node has it, holds the key. */
static void get_from_any(const struct call *call, const struct view *view, const char *namespace,
                         uint32_t asked, const char *key)
{
    const struct service *service = call->client->service;
    for (uint32_t number = 0; *key && number < view->world->size; number++) {
        bool near = view->world->nodes[number] == service->config.node;
        struct reader blob =
            store_get(service, near ? SPACE_NEAR : SPACE_BLOB, view->world->first + number, "");
        if (has_key(blob, key)) {
            reply_blob(call, namespace, asked == PMIX_ANY_RANK ? number : asked, blob);
            return;
        }
    }
    pmix_reply(call, PMIX_NOT_FOUND, NULL);
}

/* Returns whether the key was one that the rank has told a group. */
static bool get_from_group(const struct call *call, const struct view *view, const char *namespace,
                           uint32_t number, const char *key, uint64_t context)
{
    struct buffer blob = {0};
    put_u32(&blob, 0);
    bool found = pmix_put_group_value(&blob, call->client, view, number, key, context);
    if (found)
        reply_blob(call, namespace, number, contents(&blob));
    buffer_free(&blob);
    return found;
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
    if (!view || (options.context && get_from_group(call, view, namespace, number, key, options.context)))
        return;
    if (number >= PMIX_ALL_RANKS && !text_starts(key, "pmix.")) {
        get_from_any(call, view, namespace, number, key);
        return;
    }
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
    if (run_of(blob) >= run && (failed || options.immediate || has_key(blob, key))) {
        reply_blob(call, namespace, number, blob);
    } else if (failed) {
        pmix_reply(call, PMIX_NOT_FOUND, NULL);
    } else {
        struct buffer fetch = {0};
        put_u32(&fetch, proc);
        put_u32(&fetch, run);
        put_u8(&fetch, !options.immediate && proc != client->rank->proc);
        put_string(&fetch, key);
        struct pending_request *request = request_hold(call, finish_fetch);
        request->target = near ? NONE : proc;
        /* As in OpenPMIx, a later commit on this node is not awaited for long. */
        bool brief = run_of(blob) >= run && (near || names_component(key));
        request->timeout = brief && !options.timeout ? LATER_COMMIT : options.timeout;
        request_ask(request, TOPIC_FETCH, node, &fetch);
    }
}
