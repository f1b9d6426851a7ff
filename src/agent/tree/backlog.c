#include "agent/tree/backlog.h"

static struct buffer for_all;
static size_t open_count;

void backlog_open(struct backlog *backlog)
{
    *backlog = (struct backlog){.open = true, .first = for_all.size};
    open_count++;
}

void backlog_add(struct backlog *backlog, const struct frame *frame)
{
    put_u64(&backlog->own, for_all.size);
    put_frame(&backlog->own, frame);
}

void backlog_add_for_all(const struct frame *frame)
{
    if (open_count)
        put_frame(&for_all, frame);
}

static void send_until(struct backlog *backlog, size_t end, struct link *link)
{
    struct reader frames = reader_of(for_all.data, end);
    struct frame frame;
    get_raw(&frames, backlog->first);
    while (get_frame(&frames, &frame))
        link_send(link, &frame);
    backlog->first = end;
}

void backlog_close(struct backlog *backlog, struct link *link)
{
    if (!backlog->open)
        return;
    struct frame frame;
    for (struct reader own = reader_of(backlog->own.data, backlog->own.size); link && own.size;) {
        send_until(backlog, (size_t)get_u64(&own), link);
        get_frame(&own, &frame);
        link_send(link, &frame);
    }
    if (link)
        send_until(backlog, for_all.size, link);
    buffer_free(&backlog->own);
    backlog->open = false;
    if (!--open_count)
        buffer_free(&for_all);
}
