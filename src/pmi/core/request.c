/*
 * Calls that wait. An answer finds its request by the ticket, never by pointer, so it does no harm when
 * it comes late or twice.
 */
#include <stdlib.h>
#include <string.h>

#include "pmi/core/internal.h"

struct pending_request *request_hold(const struct call *call, finisher *finish)
{
    struct service *service = call->client->service;
    struct rank *rank = call->client->rank;
    struct pending_request *request = mem_new(1, sizeof *request + call->echo.size);
    memcpy(request->echo, call->echo.data, call->echo.size);
    request->call = (struct call){call->client, call->tag, reader_of(request->echo, call->echo.size)};
    request->rank = rank;
    rank->view->users++;
    request->finish = finish;
    request->ticket = ++service->tickets;
    request->node = request->target = NONE;
    request->next = service->requests;
    service->requests = request;
    rank->held += REQUEST_COST + (int64_t)call->echo.size;
    return request;
}

static void ask(struct service *service, const struct pending_request *request, enum topic topic,
                struct reader body)
{
    struct question question = {
        .node = service->config.node, .proc = request->rank->proc, .ticket = request->ticket};
    question_post(service, topic, request->node, &question, body);
}

void request_ask(struct pending_request *request, enum topic topic, uint32_t node, struct buffer *body)
{
    request->node = node;
    ask(request->call.client->service, request, topic, contents(body));
    buffer_free(body);
}

void request_finish(struct service *service, uint32_t ticket, enum outcome outcome, struct reader data)
{
    struct pending_request **at = &service->requests;
    while (*at && (*at)->ticket != ticket)
        at = &(*at)->next;
    struct pending_request *request = *at;
    if (!request)
        return;
    *at = request->next;
    request->rank->held -= REQUEST_COST + (int64_t)request->call.echo.size;
    if (request->call.client)
        request->finish(&request->call, outcome, data);
    rank_release(request->rank);
    free(request);
}

void requests_free(struct service *service)
{
    for (struct pending_request *request = service->requests, *next; request; request = next) {
        next = request->next;
        free(request);
    }
}

/* The node that has the question decides, so that a name that can be read once is never lost on the way. */
static void cancel(struct service *service, const struct pending_request *request)
{
    if (request->node != NONE)
        ask(service, request, TOPIC_CANCEL, NOTHING);
}

/*
 * The requests of a closed client stay charged to its rank until they finish. Otherwise the rank could pin
 * memory by connecting again and again.
 */
void requests_abandon(struct client *client)
{
    for (struct pending_request *request = client->service->requests, *next; request; request = next) {
        next = request->next;
        if (request->call.client == client) {
            request->call.client = NULL;
            cancel(client->service, request);
        }
    }
}

void requests_retry(struct service *service, uint32_t target)
{
    for (struct pending_request *request = service->requests, *next; request; request = next) {
        next = request->next;
        if (request->target != NONE && (target == NONE || target == request->target))
            request_finish(service, request->ticket, TRY_AGAIN, NOTHING);
    }
}

bool service_waiting(const struct service *service)
{
    const struct pending_request *request = service->requests;
    while (request && !request->call.client)
        request = request->next;
    return request != NULL;
}

void service_tick(struct service *service, uint64_t now)
{
    enum { ADVISE_AFTER = 10 * 1000 };
    service->now = now + 1; /* never 0 */
    for (struct pending_request *request = service->requests, *next; request; request = next) {
        next = request->next;
        if (!request->since)
            request->since = service->now;
        if (request->advice && service->now - request->since >= ADVISE_AFTER) {
            service->hooks.log(NOTE_WARNING, request->rank->proc, request->advice);
            request->advice = NULL;
        }
        if (request->timeout && service->now - request->since >= request->timeout) {
            request->timeout = 0;
            if (request->barrier)
                barrier_give_up(service, request);
            else
                cancel(service, request);
        }
    }
}
