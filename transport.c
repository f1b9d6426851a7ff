#include "transport.h"

#include <string.h>

#include "base/net.h"

enum { HEADER_SIZE = 13, UP = 1, TRAFFIC = 2, WITH_OUTPUT = 4 };

/*
 * The direction and the lane of each message. TCP is not encrypted, so whatever can start or steer a process
 * stays on the remote shell, and so do files. Output moves to TCP only under --link tcp, and what must not
 * overtake it goes WITH_OUTPUT. A message that is not listed goes down, as an order.
 */
static const uint8_t ways[MSG_COUNT] = {
    [MSG_BEAT] = UP | TRAFFIC,
    [MSG_SWITCH] = UP,
    [MSG_CREDIT] = TRAFFIC,
    [MSG_DONE] = UP | TRAFFIC | WITH_OUTPUT,
    [MSG_PMI] = UP | TRAFFIC,
    [MSG_ACK] = UP,
    [MSG_ROW] = UP,
    [MSG_NOTE] = UP,
    [MSG_JOINED] = UP,
    [MSG_LOST] = UP,
    [MSG_SPAWN] = UP,
    [MSG_STAGED] = UP,
    [MSG_STARTED] = UP | TRAFFIC | WITH_OUTPUT,
    [MSG_OUTPUT] = UP | TRAFFIC | WITH_OUTPUT,
    [MSG_EXIT] = UP | TRAFFIC | WITH_OUTPUT,
    [MSG_SLOW_BARRIER] = UP | TRAFFIC,
    [MSG_FETCH] = UP,
    [MSG_SHARE] = UP,
    [MSG_LEAVING] = UP | TRAFFIC,
    [MSG_LEASE] = UP,
};

bool message_goes_up(enum message type)
{
    return ways[type] & UP;
}

static void put_header(struct buffer *buffer, const struct frame *frame)
{
    put_u32(buffer, (uint32_t)frame->body.size);
    put_u8(buffer, frame->type);
    put_u32(buffer, frame->node);
    put_u32(buffer, frame->tag);
}

void put_frame(struct buffer *buffer, const struct frame *frame)
{
    put_header(buffer, frame);
    put_raw(buffer, frame->body.data, frame->body.size);
}

static bool read_frame(struct reader *bytes, struct frame *frame, bool *bad)
{
    uint32_t size = get_u32(bytes);
    uint8_t type = get_u8(bytes);
    *bad = size > MAX_FRAME || type >= MSG_COUNT;
    frame->node = get_u32(bytes);
    frame->tag = get_u32(bytes);
    frame->body = get_raw(bytes, size);
    if (*bad || bytes->bad)
        return false;
    frame->type = type;
    return true;
}

bool get_frame(struct reader *reader, struct frame *frame)
{
    bool bad;
    return read_frame(reader, frame, &bad);
}

bool frame_take(struct buffer *buffer, struct frame *frame, bool *bad)
{
    struct reader bytes = reader_of(buffer->data, buffer->size);
    if (!read_frame(&bytes, frame, bad))
        return false;
    buffer_consume(buffer, HEADER_SIZE + frame->body.size);
    return true;
}

void frame_write(struct stream *stream, const struct frame *frame)
{
    static struct buffer header;
    header.size = 0;
    put_header(&header, frame);
    stream_write(stream, reader_of(header.data, header.size), frame->body);
}

void link_send(struct link *link, const struct frame *frame)
{
    uint8_t way = ways[frame->type];
    bool by_tcp = link->on_tcp && way & TRAFFIC && (link->output_on_tcp || !(way & WITH_OUTPUT));
    frame_write(&link->lanes[by_tcp ? LANE_TRAFFIC : LANE_ORDERS], frame);
    /*
     * The remote shell may be full of files that nobody waits for any more. So MSG_DONE also takes TCP, with
     * the count of the output's frames as its tag, and is good there if they have all arrived.
     */
    if (frame->type == MSG_DONE && link->on_tcp && !by_tcp)
        frame_write(&link->lanes[LANE_TRAFFIC],
                    &(struct frame){MSG_DONE, frame->node, link->output_sent, frame->body});
    link->output_sent += (way & WITH_OUTPUT) != 0;
}

static enum lane last_lane(const struct link *link)
{
    return link->on_tcp ? LANE_TRAFFIC : LANE_ORDERS;
}

void link_send_on_all(struct link *link, const struct frame *frame)
{
    for (enum lane lane = LANE_ORDERS; lane <= last_lane(link); lane++) {
        frame_write(&link->lanes[lane], frame);
        stream_flush(&link->lanes[lane]);
    }
}

void link_post(struct link *link, enum message type, uint32_t node, uint32_t tag, struct buffer *body)
{
    link_send(link,
              &(struct frame){type, node, tag, reader_of(body ? body->data : NULL, body ? body->size : 0)});
    if (body)
        buffer_free(body);
}

static void move_traffic(struct link *link)
{
    if (!link->on_tcp)
        link_post(link, MSG_SWITCH, 0, 0, NULL);
    link->on_tcp = true;
    link->heard[LANE_TRAFFIC] = loop_now();
}

static void receive(struct link *link, enum lane lane)
{
    struct stream *stream = &link->lanes[lane], *tcp = &link->lanes[LANE_TRAFFIC];
    link->heard[lane] = loop_now();
    struct frame frame;
    bool bad = false;
    while (!bad && frame_take(&stream->in, &frame, &bad)) {
        bad = (lane == LANE_TRAFFIC && !(ways[frame.type] & TRAFFIC)) ||
              (frame.type == MSG_SWITCH && !tcp->open);
        if (!bad && frame.type == MSG_SWITCH) {
            move_traffic(link);
            stream_pause(tcp, false);
        } else if (!bad && (frame.type != MSG_DONE || !frame.tag || frame.tag == link->output_heard)) {
            link->output_heard += (ways[frame.type] & WITH_OUTPUT) != 0;
            link->on_frame(link->context, &frame);
        }
    }
    if (bad) {
        stream_pause(stream, true);
        link->on_end(link->context, lane, "the link carried something that is not mpilite's");
    }
}

static void receive_orders(void *context)
{
    receive(context, LANE_ORDERS);
}

static void receive_traffic(void *context)
{
    receive(context, LANE_TRAFFIC);
}

static void orders_ended(void *context, int error)
{
    (void)error;
    struct link *link = context;
    link->on_end(link->context, LANE_ORDERS, "the remote shell or the agent ended");
}

static void traffic_ended(void *context, int error)
{
    struct link *link = context;
    link->on_end(link->context, LANE_TRAFFIC, error ? strerror(error) : "the agent ended");
}

void link_open(struct link *link, int in_fd, int out_fd, void (*on_frame)(void *, struct frame *),
               void (*on_end)(void *, enum lane, const char *), void *context)
{
    link->on_frame = on_frame;
    link->on_end = on_end;
    link->context = context;
    link->heard[LANE_ORDERS] = loop_now();
    struct stream *orders = &link->lanes[LANE_ORDERS];
    orders->on_input = receive_orders;
    orders->on_end = orders_ended;
    orders->context = link;
    stream_open(orders, in_fd, out_fd);
}

void link_attach(struct link *link, int fd, bool dialled)
{
    /* The connection is not read before the peer's MSG_SWITCH, or its frames could overtake earlier ones. */
    struct stream *tcp = &link->lanes[LANE_TRAFFIC];
    *tcp = (struct stream){
        .on_input = receive_traffic, .on_end = traffic_ended, .context = link, .paused = true};
    stream_open(tcp, fd, fd);
    if (dialled)
        move_traffic(link);
}

void link_close(struct link *link)
{
    stream_close(&link->lanes[LANE_ORDERS]);
    stream_close(&link->lanes[LANE_TRAFFIC]);
}

void link_hang_up(struct link *link)
{
    stream_hang_up(&link->lanes[LANE_ORDERS]);
    stream_hang_up(&link->lanes[LANE_TRAFFIC]);
}

static bool is_read(const struct stream *lane)
{
    return lane->open && !lane->ended && !lane->paused;
}

bool link_ended(const struct link *link)
{
    return !is_read(&link->lanes[LANE_ORDERS]) && !is_read(&link->lanes[LANE_TRAFFIC]);
}

void link_beat(struct link *link)
{
    /* A lane with queued data needs no heartbeat, and a frozen peer must not make the queue grow. */
    for (enum lane lane = LANE_ORDERS; lane <= last_lane(link); lane++)
        if (!link->lanes[lane].out.size)
            frame_write(&link->lanes[lane], &(struct frame){MSG_BEAT, .tag = link->beat_tag});
}

uint64_t link_silence(const struct link *link)
{
    return loop_now() - GREATER(link->heard[LANE_ORDERS], link->heard[LANE_TRAFFIC]);
}

bool link_reachable(const struct link *link, uint32_t milliseconds)
{
    const struct stream *tcp = &link->lanes[LANE_TRAFFIC];
    return link->on_tcp && tcp->open && net_acknowledged(tcp->in_fd, milliseconds);
}
