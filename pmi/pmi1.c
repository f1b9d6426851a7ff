/*
 * PMI-1, the protocol of MPICH, MVAPICH and Intel MPI: lines of "cmd=NAME key=value ...", with nothing
 * quoted. Every good reply has rc=0, without which MPICH 4.0 and Intel MPI abort.
 */
#include <string.h>

#include "pmi/internal.h"

enum { FIELD_COST = 32 }; /* what a field takes in memory beyond its text */

struct command {
    const char *name, *reply;
    void (*serve)(const struct call *call, const struct strings *fields);
};

/* A call's echo is the name of its reply. */
static PRINTF(2, 3) void reply(const struct call *call, const char *format, ...)
{
    struct buffer line = {0};
    put_text(&line, "cmd=");
    put_raw(&line, call->echo.data, call->echo.size);
    put_u8(&line, ' ');
    va_list args;
    va_start(args, format);
    put_vformat(&line, format, args);
    va_end(args);
    put_u8(&line, '\n');
    client_send(call->client, &line);
}

static void finish(const struct call *call, enum outcome outcome, struct reader data)
{
    (void)data;
    reply(call, "%s", outcome == DONE ? "rc=0" : outcome == TAKEN ? "rc=1 msg=taken" : "rc=1 msg=failed");
}

/* Clients cannot parse an empty value. One with a newline came through another protocol. */
static void reply_value(const struct call *call, const char *name, const char *value)
{
    if (*value && !strchr(value, '\n'))
        reply(call, "rc=0 %s=%s", name, value);
    else
        reply(call, "rc=1 msg=not_found");
}

/* It comes again for each MPI session, and for each program that a script runs. */
static void serve_init(const struct call *call, const struct strings *fields)
{
    bool second = text_equal(pmi_field(fields, "pmi_version"), "2");
    pmi_begin(call->client);
    call->client->engine = second ? pmi2_engine : pmi1_engine;
    reply(call, "rc=0 pmi_version=%d pmi_subversion=%d", second ? 2 : 1, second ? 0 : 1);
}

/* Hydra's numbers. MPICH 4.0 subtracts the first two from its line buffer, so they must not grow. */
static void serve_maxes(const struct call *call, const struct strings *fields)
{
    (void)fields;
    reply(call, "rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024");
}

static void serve_appnum(const struct call *call, const struct strings *fields)
{
    (void)fields;
    reply(call, "rc=0 appnum=%u", call->client->rank->appnum);
}

static void serve_kvsname(const struct call *call, const struct strings *fields)
{
    (void)fields;
    reply(call, "rc=0 kvsname=%s", call->client->rank->view->name);
}

static void serve_universe(const struct call *call, const struct strings *fields)
{
    uint32_t universe = call->client->service->config.universe;
    (void)fields;
    reply(call, "rc=0 size=%lld", universe ? (long long)universe : -1);
}

static void serve_put(const struct call *call, const struct strings *fields)
{
    struct client *client = call->client;
    pmi_put(client, SPACE_KEY, client->rank->view->world->index, pmi_field(fields, "key"),
            pmi_field(fields, "value"));
    finish(call, client->error ? REFUSED : DONE, NOTHING);
}

static void serve_get(const struct call *call, const struct strings *fields)
{
    reply_value(call, "value", pmi_get(call->client, pmi_field(fields, "kvsname"), pmi_field(fields, "key")));
}

static void serve_barrier(const struct call *call, const struct strings *fields)
{
    (void)fields;
    barrier_enter_world(call, finish);
}

static void serve_publish(const struct call *call, const struct strings *fields)
{
    pmi_name(call, finish, TOPIC_PUBLISH, pmi_field(fields, "service"), pmi_field(fields, "port"));
}

static void finish_lookup(const struct call *call, enum outcome outcome, struct reader data)
{
    reply_value(call, "port", outcome == DONE ? pmi_port(data) : "");
}

static void serve_lookup(const struct call *call, const struct strings *fields)
{
    pmi_name(call, finish_lookup, TOPIC_LOOKUP, pmi_field(fields, "service"), "");
}

static void serve_unpublish(const struct call *call, const struct strings *fields)
{
    pmi_name(call, finish, TOPIC_UNPUBLISH, pmi_field(fields, "service"), "");
}

static void serve_abort(const struct call *call, const struct strings *fields)
{
    call->client->aborted = true;
    pmi_abort(call->client, pmi_field(fields, "exitcode"), pmi_field(fields, "message"));
}

static void serve_finalize(const struct call *call, const struct strings *fields)
{
    (void)fields;
    pmi_finalize(call->client);
    reply(call, "rc=0");
}

static void serve_unknown(const struct call *call, const struct strings *fields)
{
    client_log(call->client, "unknown PMI-1 command '%.40s'", pmi_field(fields, "cmd"));
    reply(call, "rc=1 msg=unknown_command");
}

static const struct command commands[] = {
    {"get", "get_result", serve_get},
    {"put", "put_result", serve_put},
    {"barrier_in", "barrier_out", serve_barrier},
    {"init", "response_to_init", serve_init},
    {"get_maxes", "maxes", serve_maxes},
    {"get_appnum", "appnum", serve_appnum},
    {"get_my_kvsname", "my_kvsname", serve_kvsname},
    {"get_universe_size", "universe_size", serve_universe},
    {"publish_name", "publish_result", serve_publish},
    {"lookup_name", "lookup_result", serve_lookup},
    {"unpublish_name", "unpublish_result", serve_unpublish},
    {"abort", "", serve_abort},
    {"finalize", "finalize_ack", serve_finalize},
    {NULL, "error", serve_unknown},
};

static bool starts(struct reader text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* Spaces arrive raw, so the fields that hold the user's text run on as far as they can. */
static size_t field_size(struct reader line)
{
    if (starts(line, "value=") || starts(line, "port=") || starts(line, "message="))
        return line.size;
    const char *stop = starts(line, "service=") ? " port=" : " ";
    const char *end = memmem(line.data, line.size, stop, strlen(stop));
    return end ? (size_t)(end - line.data) : line.size;
}

static void serve_line(struct client *client, struct reader line)
{
    struct strings fields = {0};
    for (; line.size; get_raw(&line, 1)) {
        struct reader field = get_raw(&line, field_size(line));
        if (memchr(field.data, '=', field.size))
            pmi_add_field(&fields, field, ' ');
    }
    const char *name = pmi_field(&fields, "cmd");
    const struct command *command = commands;
    while (command->name && !text_equal(command->name, name))
        command++;
    command->serve(&(struct call){client, 0, reader_of(command->reply, strlen(command->reply))}, &fields);
    if (!*name)
        client_fail(client, "a PMI-1 request has no command");
    strings_free(&fields);
}

/* A spawn is a block of lines for each program, one field to a line, and one reply after the last block. */
static void serve_spawn_line(struct client *client, struct reader line)
{
    static const char name[] = "spawn_result";
    struct strings *fields = &client->spawn;
    client->spawn_size += line.size + FIELD_COST;
    if (client->spawn_size > MAX_SPAWN) {
        client_fail(client, "a PMI-1 spawn is longer than 1 MiB");
    } else if (line.size != strlen("endcmd") || !starts(line, "endcmd")) {
        pmi_add_field(fields, line, '\n');
        if (starts(line, "totspawns="))
            text_number(fields->items[fields->count - 1], 1, MAX_RANKS, &client->spawn_blocks);
    } else if (++client->spawn_ends >= client->spawn_blocks) {
        spawn_from_fields(&(struct call){client, 0, reader_of(name, strlen(name))}, finish, fields);
        strings_free(fields);
        client->spawn_size = client->spawn_blocks = client->spawn_ends = 0;
    }
}

size_t pmi1_engine(struct client *client, struct reader input)
{
    const char *end = memchr(input.data, '\n', LESSER(input.size, MAX_LINE));
    if (!end)
        return input.size < MAX_LINE ? 0 : client_fail(client, "a PMI-1 request is longer than 64 KiB");
    struct reader line = reader_of(input.data, (size_t)(end - input.data));
    if (memchr(line.data, '\0', line.size))
        return client_fail(client, "a PMI-1 request is not text");
    if (client->spawn.count || starts(line, "mcmd=spawn"))
        serve_spawn_line(client, line);
    else if (client->aborted ? starts(line, "cmd=") : line.size > 0)
        serve_line(client, line);
    return line.size + 1;
}
