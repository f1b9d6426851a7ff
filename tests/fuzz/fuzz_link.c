/* Link frames and the bodies that they carry. What is accepted must survive being written and read again. */
#include <stdlib.h>
#include <string.h>

#include "agent/tree/setup.h"
#include "transport.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
    if (!condition)
        abort();
}

static void read_world(struct reader body)
{
    struct world world = get_world(&body);
    if (!body.bad) {
        struct buffer again = {0};
        put_world(&again, &world);
        struct reader copy = reader_of(again.data, again.size);
        struct world same = get_world(&copy);
        require(!copy.bad && same.size == world.size && world.first + world.size <= MAX_RANKS);
        require(memcmp(same.nodes, world.nodes, world.size * sizeof *world.nodes) == 0);
        world_free(&same);
        buffer_free(&again);
    }
    world_free(&world);
}

static void read_setup(struct reader body)
{
    struct setup setup = get_setup(&body);
    require(body.bad || (setup.count && setup.job.settings.fanout && job_beat(&setup.job)));
    setup_free(&setup);
}

static void read_body(struct frame *frame)
{
    struct strings cells = {0};
    if (frame->type == MSG_WORLD)
        read_world(frame->body);
    else if (frame->type == MSG_SETUP)
        read_setup(frame->body);
    else if (frame->type == MSG_EXIT)
        require(get_rank_exit(&frame->body).kind <= EXIT_ABORT);
    else if (frame->type == MSG_LOST)
        require(strlen(get_loss(&frame->body).words) < MAX_FRAME);
    else
        cells = get_strings(&frame->body);
    strings_free(&cells);
}

/* The first byte says in what pieces the rest arrives. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader input = reader_of(data, size);
    size_t piece = (size_t)get_u8(&input) + 1;
    struct buffer queue = {0}, again = {0};
    struct frame frame;
    for (bool bad = false; input.size && !bad;) {
        struct reader part = get_raw(&input, LESSER(piece, input.size));
        put_raw(&queue, part.data, part.size);
        while (frame_take(&queue, &frame, &bad)) {
            put_frame(&again, &frame);
            read_body(&frame);
        }
    }
    require(!again.size || memcmp(again.data, data + 1, again.size) == 0);
    buffer_free(&queue);
    buffer_free(&again);
    return 0;
}
