#include "coordinator/orders.h"

#include <stdlib.h>

static void send_order(struct machine *machine, enum message type, uint32_t node, struct buffer *body,
                       struct pending_order waiter)
{
    if (waiter.then || waiter.callback.done) {
        waiter.tag = machine->last_tag = machine->last_tag % UINT32_MAX + 1;
        *APPEND(machine->orders, machine->order_count) = waiter;
    }
    emit(machine,
         (struct effect){EFFECT_ORDER, .message = type, .node = node, .tag = waiter.tag, .body = *body});
    *body = (struct buffer){0};
}

void order(struct machine *machine, enum message type, uint32_t node, struct buffer *body,
           order_follow_up *then)
{
    send_order(machine, type, node, body, (struct pending_order){.then = then});
}

void order_for_client(struct machine *machine, enum message type, uint32_t node, struct buffer *body,
                      struct callback callback)
{
    send_order(machine, type, node, body, (struct pending_order){.callback = callback});
}

void orders_keep(struct machine *machine, enum message type, const struct buffer *body)
{
    put_u8(&machine->replay, type);
    put_bytes(&machine->replay, body->data, body->size);
}

void orders_replay(struct machine *machine, uint32_t node)
{
    for (struct reader kept = reader_of(machine->replay.data, machine->replay.size); kept.size;) {
        enum message type = get_u8(&kept);
        struct buffer body = buffer_of(get_bytes(&kept));
        order(machine, type, node, &body, NULL);
    }
}

void order_cancel(struct machine *machine, uint32_t node, uint32_t first, uint32_t count)
{
    struct buffer range = {0};
    put_u32(&range, first);
    put_u32(&range, count);
    order(machine, MSG_CANCEL, node, &range, NULL);
}

void orders_client(struct machine *machine, const struct event *event)
{
    struct buffer body = buffer_of(event->body);
    order_for_client(machine, event->order, event->node, &body, event->callback);
}

static struct pending_order *find_order(const struct machine *machine, uint32_t tag)
{
    for (size_t i = 0; i < machine->order_count; i++)
        if (machine->orders[i].tag == tag)
            return &machine->orders[i];
    return NULL;
}

void orders_row(struct machine *machine, const struct event *event)
{
    struct pending_order *pending = find_order(machine, event->tag);
    if (!pending)
        return;
    struct answers *answers = &pending->answers;
    struct reader body = event->body;
    struct answer answer = {event->node, get_u32(&body), (uint32_t)answers->count, machine->now, {0}};
    answer.cells = get_strings(&body);
    *APPEND(answers->items, answers->count) = answer;
}

static int compare_answers(const void *left, const void *right)
{
    const struct answer *a = left, *b = right;
    return a->proc != b->proc   ? (a->proc > b->proc ? 1 : -1)
           : a->node != b->node ? (int)(a->node - b->node)
                                : (int)(a->arrival - b->arrival);
}

void orders_ack(struct machine *machine, const struct event *event)
{
    struct pending_order *pending = find_order(machine, event->tag);
    if (!pending)
        return;
    struct pending_order done = *pending;
    *pending = machine->orders[--machine->order_count];
    if (done.answers.count)
        qsort(done.answers.items, done.answers.count, sizeof *done.answers.items, compare_answers);
    if (done.then) {
        done.then(machine, &done.answers);
        answers_free(&done.answers);
    } else {
        emit(machine, (struct effect){EFFECT_ANSWER, .callback = done.callback, .answers = done.answers});
    }
}

void answers_free(struct answers *answers)
{
    for (size_t i = 0; i < answers->count; i++)
        strings_free(&answers->items[i].cells);
    free(answers->items);
    *answers = (struct answers){0};
}

void orders_free(struct machine *machine)
{
    for (size_t i = 0; i < machine->order_count; i++)
        answers_free(&machine->orders[i].answers);
    free(machine->orders);
    buffer_free(&machine->replay);
}
