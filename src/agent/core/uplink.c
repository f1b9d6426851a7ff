#include "agent/core/uplink.h"

#include "agent/core/credit.h"
#include "agent/core/self.h"

static struct {
    struct link *link;
    struct buffer waiting; /* frames of MSG_OUTPUT */
    bool owes_done;
    int64_t under_way;
    bool dropping, warned;
} uplink;

void uplink_start(struct link *link)
{
    uplink.link = link;
}

static bool has_room(void)
{
    return uplink.dropping || uplink.under_way < credit_limit();
}

static void send_now(const struct frame *frame)
{
    if (frame->type != MSG_OUTPUT || !uplink.dropping) {
        uplink.under_way += frame->type == MSG_OUTPUT ? (int64_t)frame->body.size : 0;
        link_send(uplink.link, frame);
    } else if (!uplink.warned) {
        uplink.warned = true;
        agent_note(NOTE_WARNING, "the last output is dropped, for the link or the reader is too slow for it");
    }
}

static void send_waiting(void)
{
    struct frame frame;
    for (bool bad; has_room() && frame_take(&uplink.waiting, &frame, &bad);)
        send_now(&frame);
    if (uplink.owes_done && !uplink.waiting.size) {
        uplink.owes_done = false;
        link_post(uplink.link, MSG_DONE, agent_self()->node, 0, NULL);
    }
}

static void send_output_of(uint32_t proc)
{
    struct buffer others = {0};
    struct frame frame;
    for (bool bad; frame_take(&uplink.waiting, &frame, &bad);)
        if (frame.tag / 2 == proc)
            send_now(&frame);
        else
            put_frame(&others, &frame);
    buffer_free(&uplink.waiting);
    uplink.waiting = others;
}

/* Whether the user may get a message about this exit. */
static bool is_failure(struct reader body)
{
    struct rank_exit exit = get_rank_exit(&body);
    return !exit.told && (exit.kind != EXIT_CODE || exit.code);
}

void uplink_send(const struct frame *frame)
{
    if (frame->type == MSG_EXIT && uplink.waiting.size && is_failure(frame->body))
        send_output_of(frame->tag);
    if (frame->type == MSG_OUTPUT && (uplink.waiting.size || !has_room()))
        put_frame(&uplink.waiting, frame);
    else if (frame->type == MSG_DONE && uplink.waiting.size)
        uplink.owes_done = true;
    else
        send_now(frame);
}

void uplink_repaid(uint32_t bytes)
{
    uplink.under_way -= bytes;
    send_waiting();
}

void uplink_drop_output(void)
{
    uplink.dropping = true;
    send_waiting();
}
