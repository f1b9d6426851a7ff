/*
 * Questions from one node's service to another's, and those that wait on this node for their answer.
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
    service->post(service, contents(&message));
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

/*
 * The woken questions are taken off the list first, oldest in front, because asking one may park or wake
 * others.
 */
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
        service->post(service, contents(&woken->message));
}

void questions_free(struct service *service)
{
    while (service->parked)
        parked_drop(&service->parked);
}

void question_on_cancel(struct service *service, struct question *question)
{
    struct parked **at = &service->parked;
    while (*at && ((*at)->proc != question->proc || (*at)->ticket != question->ticket))
        at = &(*at)->next;
    if (!*at)
        return;
    parked_drop(at);
    question_answer(service, question, TIMED_OUT, NOTHING);
}
