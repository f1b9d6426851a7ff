/* Takes each message between services to its handler here, or one edge further towards its node. */
#include "pmi/pmix/pmix.h"
#include "pmi/retire.h"

static void on_answer(struct service *service, struct question *question)
{
    uint8_t outcome = get_u8(&question->body);
    if (!question->body.bad && outcome < OUTCOME_COUNT)
        request_finish(service, question->ticket, outcome, question->body);
}

static void route(struct service *service, struct reader message, bool from_parent)
{
    static void (*const handlers[TOPIC_COUNT])(struct service *, struct question *) = {
        [TOPIC_ANSWER] = on_answer,
        [TOPIC_CANCEL] = question_on_cancel,
        [TOPIC_AWAIT] = store_on_await,
        [TOPIC_FETCH] = pmix_on_fetch,
        [TOPIC_PUBLISH] = names_on_publish,
        [TOPIC_LOOKUP] = names_on_lookup,
        [TOPIC_UNPUBLISH] = names_on_unpublish,
        [TOPIC_BEGUN] = attendance_on_begun,
        [TOPIC_SKIPPED] = attendance_on_skipped,
        [TOPIC_LAST_BLOB] = attendance_on_last_blob,
        [TOPIC_NOTIFY] = event_flow_on_notify,
        [TOPIC_EVENT] = event_flow_on_event,
        [TOPIC_EVENTS_READ] = event_flow_on_read,
    };
    struct question question = {.message = message, .body = message};
    uint8_t topic = get_u8(&question.body);
    uint32_t node = get_u32(&question.body);
    question.node = get_u32(&question.body);
    question.proc = get_u32(&question.body);
    question.ticket = get_u32(&question.body);
    if (question.body.bad || topic >= TOPIC_COUNT || !handlers[topic] || node > MAX_HOSTS)
        return;
    if (node == service->config.node || (topic == TOPIC_FETCH && pmix_head_answers(service, &question)))
        handlers[topic](service, &question);
    else if (service->hooks.below(node))
        service->hooks.send_down(node, message);
    else if (!from_parent && service->config.node != HEAD)
        service->hooks.send_up(message);
}

void service_from_parent(struct service *service, struct reader message)
{
    struct reader body = message;
    uint8_t topic = get_u8(&body);
    if (body.bad)
        return;
    if (topic >= TOPIC_ANSWER) {
        route(service, message, true);
        return;
    }
    service->hooks.send_down(ALL_NODES, message);
    if (topic == TOPIC_KEYS)
        store_absorb(service, body, false);
    else if (topic == TOPIC_RELEASE)
        barrier_on_release(service, body);
    else if (topic == TOPIC_RETIRE)
        retire_on_message(service, body);
    else if (topic == TOPIC_REROUTED)
        requests_retry(service, NONE);
}

void service_from_child(struct service *service, struct reader message)
{
    struct reader body = message;
    uint8_t topic = get_u8(&body);
    if (topic == TOPIC_KEYS)
        store_absorb(service, body, true);
    else if (topic == TOPIC_ARRIVE)
        barrier_on_arrive(service, body);
    else if (topic == TOPIC_WITHDRAW)
        barrier_on_withdraw(service, body);
    else
        route(service, message, false);
}

void service_rerouted(struct service *service)
{
    /* A fetch may have been sent down a branch that never reached its node. */
    static const uint8_t message = TOPIC_REROUTED;
    if (service->config.node == HEAD)
        service_from_parent(service, reader_of(&message, 1));
    event_flow_rerouted(service);
    barriers_recount(service);
}
