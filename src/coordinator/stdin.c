#include "coordinator/stdin.h"

#include "coordinator/orders.h"

enum { PIECES_UNDER_WAY = 4 };

static struct {
    const struct job *job;
    struct link *front;
    uint32_t node, readers;
} feed;

void feed_start(const struct records *records, struct link *front)
{
    feed.job = &records->attempt->job;
    feed.front = front;
    for (uint32_t proc = 0; proc < records->worlds[0]->size; proc++) {
        const struct rank_record *member = &records->members[proc];
        if (!member->gone && job_reads_stdin(feed.job, proc))
            feed.node = !feed.readers++ || feed.node == member->node ? member->node : ALL_NODES;
    }
    if (feed.readers)
        link_post(front, MSG_FRONT_WANT_STDIN, 0, PIECES_UNDER_WAY, NULL);
}

static void taken(void *context, struct answers *answers)
{
    (void)context;
    link_post(feed.front, MSG_FRONT_WANT_STDIN, 0, answers->count > 0, NULL);
}

void feed_pass(const struct frame *frame)
{
    struct buffer body = {0};
    put_raw(&body, frame->body.data, frame->body.size);
    order_and_wait(frame->type, feed.node, &body, frame->type == MSG_STDIN ? taken : NULL, NULL);
}

void feed_forget(uint32_t proc)
{
    if (feed.readers && job_reads_stdin(feed.job, proc) && !--feed.readers)
        link_post(feed.front, MSG_FRONT_WANT_STDIN, 0, 0, NULL);
}
