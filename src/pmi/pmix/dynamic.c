/* PMIx's names and spawn, on which Open MPI builds its dynamic processes. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmix/pmix.h"

static void ask_head(const struct call *call, const struct reader *body, finisher *finish, enum topic topic,
                     struct buffer *question, uint64_t timeout)
{
    if (!body->bad && question->size > MAX_LINE) {
        pmix_reply(call, PMIX_BAD_PARAMETER, NULL);
    } else if (!body->bad) {
        struct pending_request *request = request_hold(call, finish);
        request->timeout = timeout;
        /* In Open MPI, the side that connects waits for the name PORT:accept. */
        if (topic == TOPIC_LOOKUP && memmem(question->data, question->size, ":accept", sizeof ":accept"))
            request->advice =
                "it has waited 10 s in MPI_Comm_connect. A port is known only within its own launch, so "
                "start both programs with one mpilite, with ':' between them";
        request_ask(request, topic, HEAD, question);
    }
    buffer_free(question);
}

void pmix_publish(const struct call *call, struct reader *body)
{
    get_u32(unpack_one(body)); /* the uid */
    struct reader infos = *body;
    struct buffer question = {0};
    put_u8(&question, unpack_options(body).once);
    for (uint32_t count = unpack_list(&infos); count && !infos.bad; count--) {
        struct pmix_info info = unpack_info(&infos);
        if (text_starts(info.key, "pmix."))
            continue;
        put_string(&question, info.key);
        put_bytes(&question, info.value.data, info.value.size);
    }
    ask_head(call, body, pmix_finish, TOPIC_PUBLISH, &question, 0);
}

/* A question with its flag clear and the request's names. */
static struct buffer unpack_names(struct reader *body)
{
    struct buffer question = {0};
    put_u8(&question, false);
    get_u32(unpack_one(body)); /* the uid */
    for (uint32_t count = unpack_count(unpack_one(body), TYPE_SIZE); count && !body->bad; count--)
        put_string(&question, unpack_string(unpack_one(body)));
    return question;
}

static void finish_lookup(const struct call *call, enum outcome outcome, struct reader found)
{
    if (outcome != DONE) {
        pmix_finish(call, outcome, found);
        return;
    }
    struct buffer entries = {0}, rest = {0};
    uint32_t count = 0;
    for (; found.size; count++) {
        pmix_put_namespace(&entries, call->client->service, get_u32(&found));
        put_u32(&entries, get_u32(&found));
        put_string(&entries, get_string(&found));
        struct reader value = get_bytes(&found);
        put_raw(&entries, value.data, value.size);
    }
    pack_list(&rest, count);
    put_raw(&rest, entries.data, entries.size);
    buffer_free(&entries);
    pmix_reply(call, found.bad ? PMIX_ERROR : PMIX_SUCCESS, &rest);
}

void pmix_lookup(const struct call *call, struct reader *body)
{
    struct buffer question = unpack_names(body);
    struct pmix_options options = unpack_options(body);
    question.data[0] = (char)options.wait;
    ask_head(call, body, finish_lookup, TOPIC_LOOKUP, &question, options.timeout);
}

void pmix_unpublish(const struct call *call, struct reader *body)
{
    struct buffer question = unpack_names(body);
    ask_head(call, body, pmix_finish, TOPIC_UNPUBLISH, &question, 0);
}

static void unpack_hints(const struct client *client, struct reader *body, uint32_t count,
                         struct spawn_request *spawn)
{
    for (; count && !body->bad; count--) {
        struct pmix_info info = unpack_info(body);
        size_t prefix = text_starts(info.key, "pmix.") ? strlen("pmix.") : 0;
        if (spawn)
            spawn_hint(client, spawn, info.key + prefix, unpack_text(info.value));
    }
}

/* `hints` are those for the whole job, over which an app's own win. */
static void unpack_app(const struct client *client, struct reader *body, struct spawn_request *spawn,
                       struct reader hints)
{
    struct app *app = spawn_add_app(spawn);
    strings_free(&app->argv);
    strings_add(&app->argv, unpack_string(body));
    for (uint32_t i = 0, count = unpack_count(body, TYPE_INT); i < count && !body->bad; i++) {
        const char *argument = unpack_string(body);
        /* Open MPI repeats the program here, and MPICH does not. */
        if (i > 0 || !text_equal(text_base_name(argument), text_base_name(app->argv.items[0])))
            strings_add(&app->argv, argument);
    }
    struct strings entries = {0};
    for (uint32_t count = get_count(body, 4); count && !body->bad; count--) {
        const char *entry = unpack_string(body);
        if (strchr(entry, '='))
            strings_add(&entries, entry);
    }
    app->env = environ_of_user(entries.items);
    strings_free(&entries);
    const char *current = unpack_string(body);
    free(app->directory);
    app->directory = text_copy(current);
    uint64_t size = unpack_number(body, TYPE_INT);
    app->count = size <= MAX_RANKS ? (uint32_t)size : 0;
    unpack_hints(client, &hints, unpack_list(&hints), spawn);
    unpack_hints(client, body, unpack_count(body, TYPE_SIZE), spawn);
    /* Open MPI gives the parent's directory as the hint when the user gave none. */
    app->directory_given = app->directory_given && !text_equal(app->directory, current);
}

static void finish_spawn(const struct call *call, enum outcome outcome, struct reader world)
{
    struct buffer rest = {0};
    pmix_put_namespace(pack_one(&rest), call->client->service, get_u32(&world));
    pmix_reply(call, outcome == DONE ? PMIX_SUCCESS : PMIX_CANNOT_LAUNCH, &rest);
}

void pmix_spawn(const struct call *call, struct reader *body)
{
    struct reader hints = *body;
    unpack_hints(call->client, body, unpack_list(body), NULL);
    hints.size -= body->size;
    uint32_t count = unpack_list(body);
    /* Each app gets a copy of the job's hints. */
    if (!body->bad && (uint64_t)count * hints.size > MAX_PMIX_REQUEST) {
        finish_spawn(call, REFUSED, NOTHING);
        return;
    }
    struct spawn_request spawn = {0};
    for (; count && !body->bad; count--)
        unpack_app(call->client, body, &spawn, hints);
    if (body->bad)
        spawn_free(&spawn);
    else
        spawn_submit(call, finish_spawn, &spawn);
}
