/*
 * How an event travels from the rank that notifies to every node, and what bounds the events under way.
 *
 * A notification is a question to the head, which sends the event to each node that has live ranks, and then
 * answers. A node acknowledges what it got once its ranks have read it. While any of those nodes is a window
 * behind, the head lets the questions wait; and a rank with several unanswered is not served.
 */
#include "pmi/pmix/pmix.h"

enum { WINDOW = 128 << 10, EVENT_COST = 64, MOST_NOTIFYING = 2 };

static void finish_notify(const struct call *call, enum outcome outcome, struct reader data)
{
    call->client->notifying--;
    pmix_finish(call, outcome, data);
}

bool client_must_wait(const struct client *client)
{
    return client->notifying >= MOST_NOTIFYING && !client->ended;
}

void event_flow_send(const struct call *call, struct buffer *event)
{
    /* Only a rank that has ended gets past client_must_wait, and it was never told that this was sent. */
    if (call->client->notifying >= MOST_NOTIFYING) {
        buffer_free(event);
        return;
    }
    call->client->notifying++;
    request_ask(request_hold(&(struct call){call->client, call->tag, NOTHING}, finish_notify), TOPIC_NOTIFY,
                HEAD, event);
}

static bool is_behind(const struct node_state *node)
{
    return node->live && node->unacknowledged >= WINDOW;
}

void event_flow_on_notify(struct service *service, struct question *question)
{
    for (uint32_t node = 0; node < service->node_count; node++)
        if (is_behind(&service->nodes[node])) {
            question_park(service, question, SPACE_EVENT, 0, "");
            return;
        }
    for (uint32_t node = 0; node < service->node_count; node++)
        if (service->nodes[node].live) {
            service->nodes[node].unacknowledged += EVENT_COST + question->body.size;
            question_post(service, TOPIC_EVENT, node, question, question->body);
        }
    question_answer(service, question, DONE, NOTHING);
}

/* A node that the head waits for owes a whole window, so waiting for half of one cannot deadlock. */
void event_flow_acknowledge(struct service *service)
{
    if (service->events_owed < WINDOW / 2)
        return;
    for (const struct client *client = service->listeners; client; client = client->next_listener)
        if (client->events_unread >= WINDOW)
            return;
    struct buffer body = {0};
    put_u64(&body, service->events_owed);
    service->events_owed = 0;
    question_post(service, TOPIC_EVENTS_READ, HEAD, &(struct question){.node = service->config.node},
                  contents(&body));
    buffer_free(&body);
}

void client_drained(struct client *client)
{
    bool lagged = client->events_unread >= WINDOW;
    client->events_unread = 0;
    if (lagged)
        event_flow_acknowledge(client->service);
}

void event_flow_on_event(struct service *service, struct question *question)
{
    service->events_owed += EVENT_COST + question->body.size;
    pmix_on_event(service, question->proc, question->body);
    event_flow_acknowledge(service);
}

void event_flow_on_read(struct service *service, struct question *question)
{
    if (question->node >= service->node_count)
        return;
    struct node_state *node = &service->nodes[question->node];
    uint64_t size = get_u64(&question->body);
    bool was_behind = is_behind(node);
    node->unacknowledged -= LESSER(size, node->unacknowledged);
    if (was_behind)
        questions_wake(service, SPACE_EVENT, 0, "");
}

void event_flow_add_world(struct service *service, const struct world *world)
{
    for (uint32_t i = 0; service->config.node == HEAD && i < world->size; i++) {
        while (service->node_count <= world->nodes[i])
            *APPEND(service->nodes, service->node_count) = (struct node_state){0};
        service->nodes[world->nodes[i]].live++;
    }
}

void event_flow_proc_gone(struct service *service, uint32_t proc)
{
    if (service->config.node == HEAD && !--service->nodes[service_node(service, proc)].live)
        questions_wake(service, SPACE_EVENT, 0, "");
}

/* Events may have been sent down a branch that never reached their node, and will not be acknowledged. */
void event_flow_rerouted(struct service *service)
{
    for (uint32_t node = 0; node < service->node_count; node++)
        service->nodes[node].unacknowledged = 0;
    questions_wake(service, SPACE_EVENT, 0, "");
}
