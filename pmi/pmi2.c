/*
 * PMI-2, which follows a PMI-1 init that asks for it: six characters of length, then
 * "cmd=NAME;key=value;...". A call's echo is the start of its reply.
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/internal.h"

enum { LENGTH_SIZE = 6 };

static void put_field(struct buffer *fields, const struct client *client, const char *name, const char *value)
{
    put_format(fields, "%s=", name);
    for (; *value; value++) {
        put_u8(fields, (uint8_t)*value);
        if (*value == ';' && client->doubles)
            put_u8(fields, ';');
    }
    put_u8(fields, ';');
}

static PRINTF(2, 3) void reply(const struct call *call, const char *format, ...)
{
    struct buffer fields = {0}, message = {0};
    put_raw(&fields, call->echo.data, call->echo.size);
    va_list args;
    va_start(args, format);
    put_vformat(&fields, format, args);
    va_end(args);
    put_format(&message, "%*zu%s", LENGTH_SIZE, fields.size, buffer_text(&fields));
    buffer_free(&fields);
    client_send(call->client, &message);
}

static void finish(const struct call *call, enum outcome outcome, struct reader data)
{
    (void)data;
    if (outcome == DONE)
        reply(call, "rc=0;");
    else
        reply(call, "rc=1;errmsg=%s;", outcome == TAKEN ? "taken" : "failed");
}

/* Clients cannot parse an empty value. */
static void reply_value(const struct call *call, const char *value)
{
    struct buffer field = {0};
    if (*value)
        put_field(&field, call->client, "value", value);
    reply(call, "found=%s;%src=0;", *value ? "TRUE" : "FALSE", buffer_text(&field));
    buffer_free(&field);
}

static void serve_init(const struct call *call, const struct strings *fields)
{
    const struct rank *rank = call->client->rank;
    const struct world *world = rank->view->world;
    const struct view *parent = world->index ? service_view(call->client->service, world->parent) : NULL;
    struct buffer spawner = {0};
    (void)fields;
    pmi_begin(call->client);
    if (parent)
        put_field(&spawner, call->client, "spawner-jobid", parent->name);
    reply(call,
          "pmi-version=2;pmi-subversion=0;rank=%u;size=%u;appnum=%u;debugged=FALSE;pmiverbose=FALSE;%src=0;",
          rank->number, world->size, rank->appnum, buffer_text(&spawner));
    buffer_free(&spawner);
}

static void serve_job_id(const struct call *call, const struct strings *fields)
{
    (void)fields;
    reply(call, "jobid=%s;rc=0;", call->client->rank->view->name);
}

static void serve_put(const struct call *call, const struct strings *fields)
{
    struct client *client = call->client;
    pmi_put(client, SPACE_KEY, client->rank->view->world->index, pmi_field(fields, "key"),
            pmi_field(fields, "value"));
    finish(call, client->error ? REFUSED : DONE, NOTHING);
}

static void serve_fence(const struct call *call, const struct strings *fields)
{
    (void)fields;
    barrier_enter_world(call, finish);
}

static void serve_get(const struct call *call, const struct strings *fields)
{
    reply_value(call, pmi_get(call->client, pmi_field(fields, "jobid"), pmi_field(fields, "key")));
}

static void serve_job_attribute(const struct call *call, const struct strings *fields)
{
    uint32_t universe = call->client->service->config.universe;
    if (universe && text_equal(pmi_field(fields, "key"), "universeSize"))
        reply(call, "found=TRUE;value=%u;rc=0;", universe);
    else
        serve_get(call, fields);
}

/* Attributes are read without a barrier, so each program of a script has its own. */
static char *attribute_name(const struct call *call, const struct strings *fields)
{
    return text_format("%u %s", call->client->rank->pmi_runs, pmi_field(fields, "key"));
}

static void serve_put_attribute(const struct call *call, const struct strings *fields)
{
    struct client *client = call->client;
    char *name = attribute_name(call, fields);
    pmi_put(client, SPACE_ATTRIBUTE, client->rank->view->world->index, name, pmi_field(fields, "value"));
    finish(call, client->error ? REFUSED : DONE, NOTHING);
    free(name);
}

static void finish_attribute(const struct call *call, enum outcome outcome, struct reader data)
{
    char *value = mem_copy(data.data, outcome == DONE ? data.size : 0);
    reply_value(call, value);
    free(value);
}

static void serve_get_attribute(const struct call *call, const struct strings *fields)
{
    uint32_t world = call->client->rank->view->world->index;
    char *name = attribute_name(call, fields);
    if (text_equal(pmi_field(fields, "wait"), "TRUE"))
        store_await(request_hold(call, finish_attribute), SPACE_ATTRIBUTE, world, name);
    else
        reply_value(call, store_get(call->client->service, SPACE_ATTRIBUTE, world, name).data);
    free(name);
}

static void serve_publish(const struct call *call, const struct strings *fields)
{
    pmi_name(call, finish, TOPIC_PUBLISH, pmi_field(fields, "name"), pmi_field(fields, "port"));
}

/* MVAPICH reads `port`, and Slurm's client `value`. */
static void finish_lookup(const struct call *call, enum outcome outcome, struct reader data)
{
    const char *port = outcome == DONE ? pmi_port(data) : "";
    if (!*port) {
        reply(call, "found=FALSE;rc=1;errmsg=not found;");
        return;
    }
    struct buffer fields = {0};
    put_field(&fields, call->client, "port", port);
    put_field(&fields, call->client, "value", port);
    reply(call, "%sfound=TRUE;rc=0;", buffer_text(&fields));
    buffer_free(&fields);
}

static void serve_lookup(const struct call *call, const struct strings *fields)
{
    pmi_name(call, finish_lookup, TOPIC_LOOKUP, pmi_field(fields, "name"), "");
}

static void serve_unpublish(const struct call *call, const struct strings *fields)
{
    pmi_name(call, finish, TOPIC_UNPUBLISH, pmi_field(fields, "name"), "");
}

static void finish_spawn(const struct call *call, enum outcome outcome, struct reader data)
{
    char *name = pmi_world_name(call->client->service, get_u32(&data));
    if (outcome == DONE)
        reply(call, "jobid=%s;rc=0;", name);
    else
        finish(call, outcome, data);
    free(name);
}

static void serve_spawn(const struct call *call, const struct strings *fields)
{
    spawn_from_fields(call, finish_spawn, fields);
}

static void serve_abort(const struct call *call, const struct strings *fields)
{
    const char *text = pmi_field(fields, "msg");
    pmi_abort(call->client, pmi_field(fields, "exitcode"), *text ? text : pmi_field(fields, "message"));
}

static void serve_finalize(const struct call *call, const struct strings *fields)
{
    (void)fields;
    pmi_finalize(call->client);
    reply(call, "rc=0;");
}

static void serve_unknown(const struct call *call, const struct strings *fields)
{
    client_log(call->client, "unknown PMI-2 command '%.40s'", pmi_field(fields, "cmd"));
    reply(call, "rc=1;errmsg=unknown command;");
}

static const struct command {
    const char *name;
    void (*serve)(const struct call *call, const struct strings *fields);
} commands[] = {
    {"kvs-get", serve_get},
    {"kvs-put", serve_put},
    {"kvs-fence", serve_fence},
    {"fullinit", serve_init},
    {"job-getid", serve_job_id},
    {"info-getjobattr", serve_job_attribute},
    {"info-putnodeattr", serve_put_attribute},
    {"info-getnodeattr", serve_get_attribute},
    {"name-publish", serve_publish},
    {"name-lookup", serve_lookup},
    {"name-unpublish", serve_unpublish},
    {"spawn", serve_spawn},
    {"abort", serve_abort},
    {"finalize", serve_finalize},
    {NULL, serve_unknown},
};

static struct strings split(struct reader text, bool doubles)
{
    struct strings fields = {0};
    struct buffer field = {0};
    while (text.size) {
        uint8_t byte = get_u8(&text);
        if (byte != ';') {
            put_u8(&field, byte);
        } else if (doubles && text.size && text.data[0] == ';') {
            put_u8(&field, get_u8(&text));
        } else {
            pmi_add_field(&fields, contents(&field), ';');
            buffer_consume(&field, field.size);
        }
    }
    if (field.size)
        pmi_add_field(&fields, contents(&field), ';');
    buffer_free(&field);
    return fields;
}

static void serve(struct client *client, const struct strings *fields)
{
    const char *name = pmi_field(fields, "cmd"), *thread = pmi_field(fields, "thrid");
    if (!*name) {
        client_fail(client, "a PMI-2 request has no command");
        return;
    }
    struct buffer echo = {0};
    put_format(&echo, "cmd=%s-response;", name);
    if (*thread)
        put_field(&echo, client, "thrid", thread);
    const struct command *command = commands;
    while (command->name && !text_equal(command->name, name))
        command++;
    command->serve(&(struct call){client, 0, contents(&echo)}, fields);
    buffer_free(&echo);
}

size_t pmi2_engine(struct client *client, struct reader input)
{
    struct reader length = get_raw(&input, LENGTH_SIZE);
    if (input.bad)
        return 0;
    if (memcmp(length.data, "cmd=", 4) == 0) /* another init */
        return pmi1_engine(client, reader_of(length.data, length.size + input.size));
    char digits[LENGTH_SIZE + 1] = "";
    memcpy(digits, length.data, LENGTH_SIZE);
    for (size_t end = LENGTH_SIZE; end && digits[end - 1] == ' ';)
        digits[--end] = '\0';
    uint32_t size;
    if (!text_number(digits + strspn(digits, " "), 1, MAX_LINE, &size))
        return client_fail(client, "a PMI-2 request has no length, or one above 64 KiB");
    struct reader text = get_raw(&input, size);
    if (input.bad)
        return 0;
    if (memchr(text.data, '\0', text.size))
        return client_fail(client, "a PMI-2 request is not text");
    /* Slurm's client pads its length on the right and doubles ';'. MVAPICH's does neither. */
    client->doubles = digits[0] != ' ';
    struct strings fields = split(text, client->doubles);
    serve(client, &fields);
    strings_free(&fields);
    return LENGTH_SIZE + size;
}
