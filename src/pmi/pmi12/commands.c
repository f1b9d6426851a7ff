/*
 * The commands of PMI-1, which MPICH, MVAPICH and Intel MPI speak, and of PMI-2. They differ in little but
 * spelling. A call's echo is the start of its reply.
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi12/pmi12.h"
#include "pmi/pmix/pmix.h"

/* "" if there is none. */
static const char *field(const struct strings *fields, const char *name)
{
    for (uint32_t i = 0; i < fields->count; i += 2)
        if (text_equal(fields->items[i], name))
            return fields->items[i + 1];
    return "";
}

static bool is_first(const struct call *call)
{
    return call->tag == 1;
}

/* Every good reply has rc=0, without which MPICH 4.0 and Intel MPI abort. */
static PRINTF(2, 3) void reply(const struct call *call, const char *format, ...)
{
    char *fields;
    FORMAT_INTO(fields, format);
    struct buffer message = {0};
    if (!is_first(call))
        put_format(&message, "%6zu", call->echo.size + strlen(fields) + 1);
    put_raw(&message, call->echo.data, call->echo.size);
    put_format(&message, "%s%c", fields, is_first(call) ? '\n' : ';');
    free(fields);
    client_send(call->client, &message);
}

static void finish(const struct call *call, enum outcome outcome, struct reader data)
{
    (void)data;
    if (outcome == DONE)
        reply(call, "rc=0");
    else
        reply(call, "rc=1%smsg=%s", is_first(call) ? " " : ";err", outcome == TAKEN ? "taken" : "failed");
}

/* A value as a PMI-2 client reads it. Handed over. */
static char *quote(const struct client *client, const char *value)
{
    struct buffer text = {0};
    for (; *value; value++)
        put_raw(&text, *value == ';' ? ";;" : value, *value == ';' && client->doubles ? 2 : 1);
    return buffer_take(&text);
}

/* No client can parse an empty value. One with a newline came through another protocol than PMI-1. */
static void reply_value(const struct call *call, const char *name, const char *value)
{
    char *quoted = quote(call->client, value);
    bool port = text_equal(name, "port");
    if (is_first(call) && *value && !strchr(value, '\n'))
        reply(call, "rc=0 %s=%s", name, value);
    else if (is_first(call))
        reply(call, "rc=1 msg=not_found");
    else if (!*value)
        reply(call, "found=FALSE;%s", port ? "rc=1;errmsg=not found" : "rc=0");
    else if (port) /* MVAPICH and Slurm's client read different keys */
        reply(call, "port=%s;value=%s;found=TRUE;rc=0", quoted, quoted);
    else
        reply(call, "found=TRUE;value=%s;rc=0", quoted);
    free(quoted);
}

/* MPICH 5 names shared memory after it, so it differs from run to run. */
static void begin(struct client *client)
{
    client->rank->began = client->rank->unfinished[CLIENT_PMI] = true;
    leftover_files_add_known(client);
    attendance_begin(client);
}

/* An init comes again for each MPI session, and for each program that a script runs. */
static void serve_init(const struct call *call, const struct strings *fields)
{
    bool second = text_equal(field(fields, "pmi_version"), "2");
    begin(call->client);
    call->client->engine = second ? pmi2_engine : pmi1_engine;
    reply(call, "rc=0 pmi_version=%d pmi_subversion=%d", second ? 2 : 1, second ? 0 : 1);
}

static void serve_full_init(const struct call *call, const struct strings *fields)
{
    const struct rank *rank = call->client->rank;
    const struct world *world = rank->view->world;
    const struct view *parent = world->index ? service_view(call->client->service, world->parent) : NULL;
    char *spawner = parent ? pmi_world_name(call->client->service, parent->world->index) : NULL;
    (void)fields;
    begin(call->client);
    reply(call,
          "pmi-version=2;pmi-subversion=0;rank=%u;size=%u;appnum=%u;debugged=FALSE;pmiverbose=FALSE%s%s;rc=0",
          rank->number, world->size, rank->appnum, parent ? ";spawner-jobid=" : "", parent ? spawner : "");
    free(spawner);
}

static void serve_finalize(const struct call *call, const struct strings *fields)
{
    (void)fields;
    call->client->rank->unfinished[CLIENT_PMI] = false;
    call->client->rank->pmi_runs++;
    reply(call, "rc=0");
}

static void serve_abort(const struct call *call, const struct strings *fields)
{
    const char *code = field(fields, "exitcode"), *text = field(fields, "msg");
    char *end;
    long long number = strtoll(code, &end, 10);
    call->client->aborted = true;
    call->client->service->hooks.abort(call->client->rank->proc, end == code ? 1 : (int)number,
                                       *text ? text : field(fields, "message"));
}

static void serve_fact(const struct call *call, const struct strings *fields)
{
    const struct rank *rank = call->client->rank;
    const char *name = field(fields, "cmd");
    uint32_t universe = call->client->service->config.universe;
    /* Hydra's numbers. MPICH 4.0 subtracts the first two from its line buffer, so they must not grow. */
    if (text_equal(name, "get_maxes"))
        reply(call, "rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024");
    else if (text_equal(name, "get_appnum"))
        reply(call, "rc=0 appnum=%u", rank->appnum);
    else if (text_equal(name, "get_universe_size"))
        reply(call, "rc=0 size=%lld", universe ? (long long)universe : -1);
    else if (is_first(call))
        reply(call, "rc=0 kvsname=%s", rank->view->name);
    else
        reply(call, "jobid=%s;rc=0", rank->view->name);
}

static void put(const struct call *call, enum space space, const char *key, const char *value)
{
    struct client *client = call->client;
    leftover_files_add_named(client, value);
    store_put(client, space, client->rank->view->world->index, key, reader_of(value, strlen(value)));
    finish(call, client->error ? REFUSED : DONE, NOTHING);
}

static void serve_put(const struct call *call, const struct strings *fields)
{
    put(call, SPACE_KEY, field(fields, "key"), field(fields, "value"));
}

static void serve_get(const struct call *call, const struct strings *fields)
{
    const struct view *view = call->client->rank->view;
    const char *world = field(fields, is_first(call) ? "kvsname" : "jobid"), *key = field(fields, "key");
    if (*world && !text_equal(world, view->name))
        reply_value(call, "value", "");
    else if (text_equal(key, "PMI_process_mapping"))
        reply_value(call, "value", view->mapping);
    else
        reply_value(call, "value", store_get(call->client->service, SPACE_KEY, view->world->index, key).data);
}

static void serve_barrier(const struct call *call, const struct strings *fields)
{
    (void)fields;
    barrier_enter_world(call, finish);
}

static void serve_job_attribute(const struct call *call, const struct strings *fields)
{
    uint32_t universe = call->client->service->config.universe;
    if (universe && text_equal(field(fields, "key"), "universeSize"))
        reply(call, "found=TRUE;value=%u;rc=0", universe);
    else
        serve_get(call, fields);
}

static void finish_attribute(const struct call *call, enum outcome outcome, struct reader data)
{
    char *value = mem_copy(data.data, outcome == DONE ? data.size : 0);
    reply_value(call, "value", value);
    free(value);
}

static void serve_node_attribute(const struct call *call, const struct strings *fields)
{
    const struct rank *rank = call->client->rank;
    uint32_t world = rank->view->world->index;
    /* Node attributes are read without a barrier, so each program that a script runs has its own. */
    char *name = text_format("%u %s", rank->pmi_runs, field(fields, "key"));
    if (text_equal(field(fields, "cmd"), "info-putnodeattr"))
        put(call, SPACE_ATTRIBUTE, name, field(fields, "value"));
    else if (text_equal(field(fields, "wait"), "TRUE"))
        store_await(request_hold(call, finish_attribute), SPACE_ATTRIBUTE, world, name);
    else
        reply_value(call, "value", store_get(call->client->service, SPACE_ATTRIBUTE, world, name).data);
    free(name);
}

/* The start of a question for names.c. */
static struct buffer name_question(const struct call *call, const struct strings *fields, bool flag)
{
    struct buffer body = {0};
    put_u8(&body, flag);
    put_string(&body, field(fields, is_first(call) ? "service" : "name"));
    return body;
}

static void serve_publish(const struct call *call, const struct strings *fields)
{
    struct buffer body = name_question(call, fields, false), value = {0};
    put_u16(&value, TYPE_STRING);
    put_string(&value, field(fields, "port"));
    put_bytes(&body, value.data, value.size);
    buffer_free(&value);
    request_ask(request_hold(call, finish), TOPIC_PUBLISH, HEAD, &body);
}

static void finish_lookup(const struct call *call, enum outcome outcome, struct reader data)
{
    get_u64(&data);
    get_string(&data);
    reply_value(call, "port", outcome == DONE ? unpack_text(get_bytes(&data)) : "");
}

static void serve_lookup(const struct call *call, const struct strings *fields)
{
    struct buffer body = name_question(call, fields, false);
    request_ask(request_hold(call, finish_lookup), TOPIC_LOOKUP, HEAD, &body);
}

static void serve_unpublish(const struct call *call, const struct strings *fields)
{
    struct buffer body = name_question(call, fields, true);
    request_ask(request_hold(call, finish), TOPIC_UNPUBLISH, HEAD, &body);
}

static void finish_spawn(const struct call *call, enum outcome outcome, struct reader data)
{
    char *name = pmi_world_name(call->client->service, get_u32(&data));
    if (outcome == DONE && !is_first(call))
        reply(call, "jobid=%s;rc=0", name);
    else
        finish(call, outcome, data);
    free(name);
}

static void serve_spawn(const struct call *call, const struct strings *fields)
{
    spawn_from_fields(call, finish_spawn, fields);
}

static void serve_unknown(const struct call *call, const struct strings *fields)
{
    client_log(call->client, "unknown PMI-%u command '%.40s'", call->tag, field(fields, "cmd"));
    reply(call, "rc=1%s", is_first(call) ? " msg=unknown_command" : ";errmsg=unknown command");
}

static const struct command {
    const char *first, *first_reply, *second; /* its names in the two versions */
    void (*serve)(const struct call *call, const struct strings *fields);
} commands[] = {
    {"get", "get_result", "kvs-get", serve_get},
    {"put", "put_result", "kvs-put", serve_put},
    {"barrier_in", "barrier_out", "kvs-fence", serve_barrier},
    {"init", "response_to_init", NULL, serve_init},
    {NULL, NULL, "fullinit", serve_full_init},
    {"get_maxes", "maxes", NULL, serve_fact},
    {"get_appnum", "appnum", NULL, serve_fact},
    {"get_universe_size", "universe_size", NULL, serve_fact},
    {"get_my_kvsname", "my_kvsname", "job-getid", serve_fact},
    {NULL, NULL, "info-getjobattr", serve_job_attribute},
    {NULL, NULL, "info-putnodeattr", serve_node_attribute},
    {NULL, NULL, "info-getnodeattr", serve_node_attribute},
    {"publish_name", "publish_result", "name-publish", serve_publish},
    {"lookup_name", "lookup_result", "name-lookup", serve_lookup},
    {"unpublish_name", "unpublish_result", "name-unpublish", serve_unpublish},
    {"spawn", "spawn_result", "spawn", serve_spawn},
    {"abort", "", "abort", serve_abort},
    {"finalize", "finalize_ack", "finalize", serve_finalize},
};

static const struct command *find_command(uint32_t version, const char *name)
{
    static const struct command unknown = {.first_reply = "error", .serve = serve_unknown};
    for (size_t i = 0; i < COUNT(commands); i++) {
        const char *known = version == 1 ? commands[i].first : commands[i].second;
        if (known && text_equal(known, name))
            return &commands[i];
    }
    return &unknown;
}

void pmi_serve(struct client *client, uint32_t version, const struct strings *fields)
{
    const char *name = field(fields, client->spawn.count ? "mcmd" : "cmd");
    const struct command *command = find_command(version, name);
    char *thread = quote(client, field(fields, "thrid"));
    char *echo = version == 1 ? text_format("cmd=%s ", command->first_reply)
                 : *thread    ? text_format("cmd=%s-response;thrid=%s;", name, thread)
                              : text_format("cmd=%s-response;", name);
    if (*name || version == 1)
        command->serve(&(struct call){client, version, reader_of(echo, strlen(echo))}, fields);
    if (!*name)
        client_fail(client,
                    version == 1 ? "a PMI-1 request has no command" : "a PMI-2 request has no command");
    free(echo);
    free(thread);
}
