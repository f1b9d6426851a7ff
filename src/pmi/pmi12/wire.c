/*
 * Requests of PMI-1 and PMI-2, from bytes to fields. The first is lines of "cmd=NAME key=value ...", with
 * nothing quoted. The second follows a PMI-1 init that asks for it: six characters of length, then
 * "cmd=NAME;key=value;...".
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmi12/pmi12.h"

enum { LENGTH_SIZE = 6, FIELD_COST = 32 }; /* the second: what a field takes in memory beyond its text */

/* Adds NAME=VALUE. Text without '=' is the rest of the last value, which held the separator. */
static void add_field(struct strings *fields, struct reader text, char separator)
{
    const char *equals = memchr(text.data, '=', text.size);
    if (equals) {
        size_t size = (size_t)(equals - text.data);
        strings_take(fields, mem_copy(text.data, size));
        strings_take(fields, mem_copy(equals + 1, text.size - size - 1));
    } else if (fields->count) {
        char **last = &fields->items[fields->count - 1];
        size_t size = strlen(*last);
        *last = mem_resize(*last, size + text.size + 2, 1);
        (*last)[size] = separator;
        memcpy(*last + size + 1, text.data, text.size);
        (*last)[size + 1 + text.size] = '\0';
    }
}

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
            add_field(&fields, field, ' ');
    }
    pmi_serve(client, 1, &fields);
    strings_free(&fields);
}

/* A spawn is a block of lines for each program, one field to a line, and one reply after the last block. */
static void serve_spawn_line(struct client *client, struct reader line)
{
    struct strings *fields = &client->spawn;
    client->spawn_size += line.size + FIELD_COST;
    if (client->spawn_size > MAX_SPAWN) {
        client_fail(client, "a PMI-1 spawn is longer than 1 MiB");
    } else if (line.size != strlen("endcmd") || !starts(line, "endcmd")) {
        add_field(fields, line, '\n');
        if (starts(line, "totspawns="))
            text_number(fields->items[fields->count - 1], 1, MAX_RANKS, &client->spawn_blocks);
    } else if (++client->spawn_ends >= client->spawn_blocks) {
        pmi_serve(client, 1, fields);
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

/*
 * The protocol has room for only 31 bits of secret. So one wrong guess closes this door for the rest of the
 * job, and like any caller at the port, the guesser has already proved to be this user.
 */
size_t pmi1_handshake(struct client *client, struct reader input)
{
    static const char greeting[] = "cmd=initack pmiid=";
    struct service *service = client->service;
    const char *end = memchr(input.data, '\n', LESSER(input.size, MAX_HANDSHAKE));
    if (!end)
        return input.size < MAX_HANDSHAKE ? 0 : client_fail(client, "a PMI handshake is longer than 1 KiB");
    if (!starts(input, greeting))
        return client_fail(client, "only PMI-1 is served at the port");
    uint32_t proc = environment_port_id(service, (uint32_t)strtoul(input.data + strlen(greeting), NULL, 10));
    struct rank *rank = service_rank(service, proc);
    service->port_closed |= !rank;
    if (!rank || service->port_closed)
        return client_fail(client, "a caller has given a wrong PMI_ID, so no more are admitted");
    if (service->proc_states[proc] != ALIVE || rank->unfinished[CLIENT_PMI])
        return client_fail(client, "a PMI client names a rank that has ended, or is connected already");
    client->rank = rank;
    rank->view->users++;
    client->engine = pmi1_engine;
    struct buffer reply = {0};
    put_format(&reply, "cmd=initack rc=0\ncmd=set size=%u\ncmd=set rank=%u\ncmd=set debug=0\n",
               rank->view->world->size, rank->number);
    client_send(client, &reply);
    return (size_t)(end + 1 - input.data);
}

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
            add_field(&fields, contents(&field), ';');
            buffer_consume(&field, field.size);
        }
    }
    if (field.size)
        add_field(&fields, contents(&field), ';');
    buffer_free(&field);
    return fields;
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
    pmi_serve(client, 2, &fields);
    strings_free(&fields);
    return LENGTH_SIZE + size;
}
