/*
 * The messages between services, and the questions that wait on this node for their answer.
 *
 * A message is a topic and a body. One that crosses several edges has, between the two, the node that it
 * is for and the node, proc and ticket of the request.
 */
#include <stdlib.h>

#include "pmi/core/internal.h"

struct parked {
    struct parked *next;
    uint32_t proc, ticket;
    enum space space; /* these three: the key that it waits for */
    uint32_t owner;
    char *name;
    struct buffer message;
};

static void route(struct service *service, struct reader message, bool from_parent);

void question_post(struct service *service, enum topic topic, uint32_t node, const struct question *question,
                   struct reader body)
{
    struct buffer message = {0};
    put_u8(&message, topic);
    put_u32(&message, node);
    put_u32(&message, question->node);
    put_u32(&message, question->proc);
    put_u32(&message, question->ticket);
    put_raw(&message, body.data, body.size);
    route(service, contents(&message), false);
    buffer_free(&message);
}

void question_answer(struct service *service, const struct question *question, enum outcome outcome,
                     struct reader data)
{
    struct buffer body = {0};
    put_u8(&body, outcome);
    put_raw(&body, data.data, data.size);
    question_post(service, TOPIC_ANSWER, question->node, question, contents(&body));
    buffer_free(&body);
}

void question_park(struct service *service, const struct question *question, enum space space, uint32_t owner,
                   const char *name)
{
    struct parked *parked = mem_new(1, sizeof *parked);
    *parked = (struct parked){
        service->parked, question->proc, question->ticket, space, owner, text_copy(name), {0}};
    put_raw(&parked->message, question->message.data, question->message.size);
    service->parked = parked;
}

static void parked_drop(struct parked **at)
{
    struct parked *parked = *at;
    *at = parked->next;
    free(parked->name);
    buffer_free(&parked->message);
    free(parked);
}

/* They are set apart first, which also puts the oldest in front, for asking may park and wake others. */
void questions_wake(struct service *service, enum space space, uint32_t owner, const char *name)
{
    struct parked *woken = NULL;
    for (struct parked **at = &service->parked, *parked; (parked = *at);) {
        if (parked->space == space && parked->owner == owner && text_equal(parked->name, name)) {
            *at = parked->next;
            parked->next = woken;
            woken = parked;
        } else {
            at = &parked->next;
        }
    }
    for (; woken; parked_drop(&woken))
        route(service, contents(&woken->message), false);
}

void questions_free(struct service *service)
{
    while (service->parked)
        parked_drop(&service->parked);
}

static void on_cancel(struct service *service, struct question *question)
{
    struct parked **at = &service->parked;
    while (*at && ((*at)->proc != question->proc || (*at)->ticket != question->ticket))
        at = &(*at)->next;
    if (!*at)
        return;
    parked_drop(at);
    question_answer(service, question, TIMED_OUT, NOTHING);
}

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
        [TOPIC_CANCEL] = on_cancel,
        [TOPIC_AWAIT] = store_on_await,
        [TOPIC_FETCH] = pmix_on_fetch,
        [TOPIC_PUBLISH] = names_on_publish,
        [TOPIC_LOOKUP] = names_on_lookup,
        [TOPIC_UNPUBLISH] = names_on_unpublish,
    };
    struct question question = {.message = message, .body = message};
    uint8_t topic = get_u8(&question.body);
    uint32_t node = get_u32(&question.body);
    question.node = get_u32(&question.body);
    question.proc = get_u32(&question.body);
    question.ticket = get_u32(&question.body);
    if (question.body.bad || topic >= TOPIC_COUNT || !handlers[topic] || node > MAX_HOSTS)
        return;
    if (node == service->config.node)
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
    else if (topic == TOPIC_EVENT)
        pmix_on_event(service, body);
    else if (topic == TOPIC_REROUTED)
        requests_retry(service, NOBODY);
}

void service_from_child(struct service *service, struct reader message)
{
    struct reader body = message;
    uint8_t topic = get_u8(&body);
    if (topic == TOPIC_KEYS)
        store_absorb(service, body, true);
    else if (topic == TOPIC_ARRIVE)
        barrier_on_arrive(service, body);
    else if (topic != TOPIC_EVENT)
        route(service, message, false);
    else if (service->config.node != HEAD)
        service->hooks.send_up(message);
    else
        service_from_parent(service, message);
}

void service_rerouted(struct service *service)
{
    /* A fetch may have been sent down a branch that never reached its node. */
    static const uint8_t message = TOPIC_REROUTED;
    if (service->config.node == HEAD)
        service_from_parent(service, reader_of(&message, 1));
    barriers_recount(service);
}
