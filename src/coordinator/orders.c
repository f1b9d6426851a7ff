#include "coordinator/orders.h"

#include <stdlib.h>

#include "agent/agent.h"
#include "agent/tree/children.h"

struct pending {
    uint32_t tag;
    struct answers answers;
    void (*done)(void *, struct answers *);
    void *context;
};

static struct {
    struct buffer queue, history;
    size_t delivered; /* of the history */
    struct timer timer;
    struct pending *pending;
    size_t count;
    uint32_t last_tag;
} orders;

static void deliver(void *context)
{
    (void)context;
    static struct buffer batch;
    struct buffer emptied = batch;
    batch = orders.queue;
    orders.queue = emptied;
    orders.delivered = orders.history.size;
    struct frame frame;
    for (bool bad; frame_take(&batch, &frame, &bad);)
        agent_receive(&frame);
}

void order_and_wait(enum message type, uint32_t node, struct buffer *body,
                    void (*done)(void *, struct answers *), void *context)
{
    struct buffer none = {0};
    body = body ? body : &none;
    if (done) {
        orders.last_tag = orders.last_tag % UINT32_MAX + 1;
        *APPEND(orders.pending, orders.count) = (struct pending){orders.last_tag, {0}, done, context};
    }
    put_frame(&orders.queue,
              &(struct frame){type, node, done ? orders.last_tag : 0, reader_of(body->data, body->size)});
    timer_start(&orders.timer, 0, deliver, NULL);
    buffer_free(body);
}

void order(enum message type, uint32_t node, struct buffer *body)
{
    order_and_wait(type, node, body, NULL, NULL);
}

void order_cancel(uint32_t node, uint32_t first, uint32_t count)
{
    struct buffer range = {0};
    put_u32(&range, first);
    put_u32(&range, count);
    order(MSG_CANCEL, node, &range);
}

void order_for_good(enum message type, struct buffer *body, void (*done)(void *, struct answers *))
{
    put_frame(&orders.history, &(struct frame){type, 0, 0, reader_of(body->data, body->size)});
    order_and_wait(type, ALL_NODES, body, done, NULL);
}

void orders_repeat(uint32_t node)
{
    /* What is still queued will reach it anyway, and must come after these. */
    struct buffer history = orders.history;
    history.size = orders.delivered;
    struct frame frame;
    for (bool bad; frame_take(&history, &frame, &bad);) {
        frame.node = node;
        tree_pass_down(&frame);
    }
}

static int compare_answers(const void *left, const void *right)
{
    const struct answer *a = left, *b = right;
    return a->proc != b->proc   ? (a->proc > b->proc ? 1 : -1)
           : a->node != b->node ? (int)(a->node - b->node)
                                : (int)(a->turn - b->turn);
}

void orders_hear(const struct frame *frame)
{
    size_t i = 0;
    while (i < orders.count && orders.pending[i].tag != frame->tag)
        i++;
    if (i == orders.count)
        return;
    struct answers *answers = &orders.pending[i].answers;
    if (frame->type == MSG_ROW) {
        struct reader body = frame->body;
        struct answer answer = {frame->node, get_u32(&body), (uint32_t)answers->count, wall_clock(), {0}};
        answer.cells = get_strings(&body);
        *APPEND(answers->items, answers->count) = answer;
        return;
    }
    struct pending finished = orders.pending[i];
    orders.pending[i] = orders.pending[--orders.count];
    answers = &finished.answers;
    if (answers->count)
        qsort(answers->items, answers->count, sizeof *answers->items, compare_answers);
    finished.done(finished.context, answers);
    for (i = 0; i < answers->count; i++)
        strings_free(&answers->items[i].cells);
    free(answers->items);
}
