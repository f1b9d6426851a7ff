/* What PMI-1 and PMI-2 have in common: all but the spelling. */
#include <stdlib.h>
#include <string.h>

#include "pmi/pmix.h"

const char *pmi_field(const struct strings *fields, const char *name)
{
    for (uint32_t i = 0; i < fields->count; i += 2)
        if (text_equal(fields->items[i], name))
            return fields->items[i + 1];
    return "";
}

void pmi_add_field(struct strings *fields, struct reader text, char separator)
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

/* MPICH 5 names shared memory after it, so it differs from run to run. */
char *pmi_world_name(const struct service *service, uint32_t index)
{
    return text_format("mpilite_%s_%u", service->config.job, index);
}

void pmi_begin(struct client *client)
{
    static const char *const segments[] = {"shm", "vci"};
    struct view *view = client->rank->view;
    client->rank->unfinished[CLIENT_PMI] = true;
    if (view->mapping)
        return;
    uint32_t *numbers = mapping_number(view->world->nodes, view->world->size);
    view->mapping = mapping_describe(numbers, view->world->size);
    free(numbers);
    /* MPICH 5 keeps these until MPI_Finalize. */
    for (size_t i = 0; i < COUNT(segments); i++) {
        char *path = text_format("/dev/shm/mpich_%s_%x_%u", segments[i],
                                 text_hash(view->name, strlen(view->name)), view->node_number);
        store_litter(client, path);
        free(path);
    }
}

void pmi_finalize(struct client *client)
{
    client->rank->unfinished[CLIENT_PMI] = false;
    client->rank->pmi_runs++;
}

void pmi_abort(struct client *client, const char *code, const char *text)
{
    const struct service_hooks *hooks = &client->service->hooks;
    char *end;
    long long number = strtoll(code, &end, 10);
    hooks->abort(hooks->context, client->rank->proc, end == code ? 1 : (int)number, text);
}

/* MVAPICH, Intel MPI and older MPICH unlink a segment once all ranks here have read its path from us. */
static void notice_segment(struct client *client, const char *value)
{
    static const char *const prefixes[] = {"/dev/shm/mpich_shar_tmp", "/dev/shm/Intel_MPI_"};
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    char decoded[64] = "";
    size_t digits = strspn(value, "0123456789ABCDEFabcdef");
    for (size_t i = 0; i < LESSER(digits / 2, sizeof decoded - 1); i++)
        decoded[i] = (char)strtol((char[]){value[2 * i], value[2 * i + 1], '\0'}, NULL, 16);
    const char *path = digits ? decoded : value;
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (text_starts(path, prefixes[i]) && !path[size + strspn(path + size, plain)])
            store_litter(client, path);
    }
}

void pmi_put(struct client *client, enum space space, uint32_t owner, const char *key, const char *value)
{
    notice_segment(client, value);
    store_put(client, space, owner, key, reader_of(value, strlen(value)));
}

const char *pmi_get(const struct client *client, const char *world, const char *key)
{
    const struct view *view = client->rank->view;
    if (*world && !text_equal(world, view->name))
        return "";
    if (view->mapping && text_equal(key, "PMI_process_mapping"))
        return view->mapping;
    return store_get(client->service, SPACE_KEY, view->world->index, key).data;
}

void pmi_name(const struct call *call, finisher *finish, enum topic topic, const char *name, const char *port)
{
    struct buffer body = {0}, value = {0};
    put_u8(&body, topic == TOPIC_UNPUBLISH);
    put_string(&body, name);
    if (topic == TOPIC_PUBLISH) {
        put_u16(&value, TYPE_STRING);
        put_string(&value, port);
        put_bytes(&body, value.data, value.size);
        buffer_free(&value);
    }
    request_ask(request_hold(call, finish), topic, HEAD, &body);
}

const char *pmi_port(struct reader data)
{
    get_u64(&data);
    get_string(&data);
    struct reader value = get_bytes(&data);
    return get_u16(&value) == TYPE_STRING ? get_string(&value) : "";
}
