/*
 * Links between mpilite's processes. A link carries frames on two lanes. Orders always use the descriptors
 * that the link was opened with. Traffic starts there too, and moves to TCP behind a MSG_SWITCH, which keeps
 * its order.
 */
#ifndef TRANSPORT_H
#define TRANSPORT_H

#include "base/stream.h"
#include "mpilite.h"

struct frame {
    enum message type;
    uint32_t node, tag;
    struct reader body;
};

/* Whether a child may send this message to its parent. */
bool message_goes_up(enum message type);

void put_frame(struct buffer *buffer, const struct frame *frame);
void frame_write(struct stream *stream, const struct frame *frame);
/* For bytes that put_frame made. False at their end. */
bool get_frame(struct reader *reader, struct frame *frame);
/* Consumes a frame, whose body stays valid until more is put. Sets `*bad` if the bytes cannot be one. */
bool frame_take(struct buffer *buffer, struct frame *frame, bool *bad);

enum lane { LANE_ORDERS, LANE_TRAFFIC };

/* A zeroed link queues what is sent until it is opened. */
struct link {
    struct stream lanes[2];
    bool on_tcp;                        /* our traffic has moved */
    bool output_on_tcp;                 /* and the ranks' output with it, as --link tcp has it */
    uint32_t output_sent, output_heard; /* frames of output, and of what goes with it */
    uint64_t heard[2];
    uint32_t beat_tag; /* for the heartbeats that we send */
    void (*on_frame)(void *context, struct frame *frame);
    /* A lane has ended, or has carried what it must not. */
    void (*on_end)(void *context, enum lane lane, const char *why);
    void *context;
};

/* Takes the descriptors, which may be the same. */
void link_open(struct link *link, int in_fd, int out_fd, void (*on_frame)(void *, struct frame *),
               void (*on_end)(void *, enum lane, const char *), void *context);
void link_close(struct link *link);
/* Drops what is unsent and gives the peer end of file on each lane, but goes on reading. For sockets. */
void link_hang_up(struct link *link);
/* Whether nothing more can be heard on any lane. */
bool link_ended(const struct link *link);
void link_send(struct link *link, const struct frame *frame);
/* For last words, when one lane may be dead: sends the frame on each, and writes at once. */
void link_send_on_all(struct link *link, const struct frame *frame);
/* Sends a frame made of these fields. Frees the body, which may be NULL. */
void link_post(struct link *link, enum message type, uint32_t node, uint32_t tag, struct buffer *body);

/*
 * Takes a TCP connection. The end that dialled moves its traffic at once, and the other when it gets
 * MSG_SWITCH.
 */
void link_attach(struct link *link, int fd, bool dialled);
/* Sends a heartbeat on each lane. */
void link_beat(struct link *link);
/* Milliseconds since the peer was last heard, on either lane. */
uint64_t link_silence(const struct link *link);
/* Whether the peer's kernel has answered lately. Without TCP there is no telling, and it is false. */
bool link_reachable(const struct link *link, uint32_t milliseconds);

#endif
