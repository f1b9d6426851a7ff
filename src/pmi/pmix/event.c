/*
 * PMIx events, with which Open MPI 5 turns a dead peer into MPI_ERR_PROC_FAILED.
 *
 * A rank gets an event only once it has named the code: any other reaches Open MPI's default handler,
 * which aborts. So each node keeps the latest events, and a rank catches up when it registers.
 */
#include <stdlib.h>

#include "pmi/pmix/pmix.h"

enum { MAX_HISTORY = 4 << 20, MAX_INTERESTS = 256, RANGE_LAUNCHER = 1, RANGE_SELF = 7, EVENT_TAG = 0 };

struct interest {
    uint32_t code;
    uint32_t seen; /* the serial of the last event that it got */
    bool active;
};

struct event {
    uint32_t serial;
    uint32_t audience; /* the procs that existed then */
    uint32_t code, source;
    struct reader infos;
};

static struct interest *interest_in(const struct client *client, uint32_t code)
{
    for (uint32_t i = 0; i < client->interest_count; i++)
        if (client->interests[i].code == code)
            return &client->interests[i];
    return NULL;
}

static struct event get_event(struct reader *history)
{
    struct event event;
    event.serial = get_u32(history);
    event.audience = get_u32(history);
    event.code = get_u32(history);
    event.source = get_u32(history);
    event.infos = get_bytes(history);
    return event;
}

static void offer(struct client *client, const struct event *event)
{
    struct interest *interest = interest_in(client, event->code);
    uint32_t proc = client->rank->proc;
    if (!interest || !interest->active || interest->seen >= event->serial || proc == event->source ||
        proc >= event->audience || client->service->proc_states[proc] != ALIVE)
        return;
    interest->seen = event->serial;
    const struct view *view = service_view(client->service, event->source);
    struct buffer body = {0};
    put_u8(pack_one(&body), PMIX_NOTIFY);
    put_u32(pack_one(&body), event->code);
    if (view)
        pmix_put_namespace(pack_one(&body), client->service, view->world->index);
    else
        put_string(pack_one(&body), "mpilite");
    put_u32(&body, view ? event->source - view->world->first : 0);
    put_raw(&body, event->infos.data, event->infos.size);
    client->events_unread += body.size;
    pmix_send(client, EVENT_TAG, contents(&body));
    buffer_free(&body);
}

static void announce(struct service *service, uint32_t code, uint32_t source, struct reader infos)
{
    struct event event = {++service->event_serial, service->proc_count, code, source, infos};
    struct buffer *history = &service->events;
    put_u32(history, event.serial);
    put_u32(history, event.audience);
    put_u32(history, code);
    put_u32(history, source);
    put_bytes(history, infos.data, infos.size);
    struct reader kept = contents(history);
    while (kept.size > MAX_HISTORY)
        get_event(&kept);
    buffer_consume(history, history->size - kept.size);
    for (struct client *client = service->listeners; client; client = client->next_listener)
        if (client->rank->pmix == client)
            offer(client, &event);
}

void pmix_announce_failure(struct service *service, uint32_t proc)
{
    const struct world *world = service_view(service, proc)->world;
    struct buffer infos = {0};
    pack_list(&infos, 1);
    pmix_put_namespace(pack_info(&infos, "pmix.evproc", TYPE_PROC), service, world->index);
    put_u32(&infos, proc - world->first);
    announce(service, (uint32_t)PMIX_PROC_ABORTED, NONE, contents(&infos));
    buffer_free(&infos);
}

void pmix_on_event(struct service *service, uint32_t source, struct reader body)
{
    uint32_t code = get_u32(&body);
    if (!body.bad && body.size <= MAX_LINE)
        announce(service, code, source, body);
}

void pmix_notify(const struct call *call, struct reader *body)
{
    uint32_t code = get_u32(unpack_one(body));
    uint8_t range = get_u8(unpack_one(body));
    struct reader infos = *body;
    unpack_options(body);
    if (body->bad)
        return;
    infos.size -= body->size;
    if (infos.size <= MAX_LINE && range != RANGE_LAUNCHER && range != RANGE_SELF) {
        struct buffer event = {0};
        put_u32(&event, code);
        put_raw(&event, infos.data, infos.size);
        event_flow_send(call, &event);
    } else {
        pmix_reply(call, infos.size <= MAX_LINE ? PMIX_SUCCESS : PMIX_BAD_PARAMETER, NULL);
    }
}

static void add_interest(struct client *client, uint32_t code)
{
    if (!client->interest_count) {
        client->next_listener = client->service->listeners;
        client->service->listeners = client;
    }
    *APPEND(client->interests, client->interest_count) = (struct interest){code, 0, true};
}

void pmix_forget_interests(struct client *client)
{
    if (!client->interest_count)
        return;
    struct client **at = &client->service->listeners;
    while (*at != client)
        at = &(*at)->next_listener;
    *at = client->next_listener;
    free(client->interests);
    event_flow_acknowledge(client->service);
}

void pmix_register_events(const struct call *call, struct reader *body)
{
    struct client *client = call->client;
    enum pmix_status status = PMIX_SUCCESS;
    for (uint32_t count = unpack_list(body); count && !body->bad; count--) {
        uint32_t code = get_u32(body);
        struct interest *interest = interest_in(client, code);
        if (interest)
            interest->active = true;
        else if (client->interest_count < MAX_INTERESTS)
            add_interest(client, code);
        else
            status = PMIX_BAD_PARAMETER;
    }
    if (body->bad)
        return;
    pmix_reply(call, status, NULL);
    for (struct reader history = contents(&client->service->events); history.size;) {
        struct event event = get_event(&history);
        offer(client, &event);
    }
}

/* No reply: the client expects none, and would complain of it. */
void pmix_deregister_events(const struct call *call, struct reader *body)
{
    while (body->size) {
        struct interest *interest = interest_in(call->client, get_u32(unpack_one(body)));
        if (interest)
            interest->active = false;
    }
}
