#include "agent/ranks/stdin.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/ranks/output.h"
#include "common/launch.h"

struct stdin_target {
    uint32_t proc;
    bool terminal;
    struct stream stream;
};

static struct {
    struct stdin_target **all;
    size_t count;
    bool ended, in_line;
    /* The frames that wait, kept once for all readers. Each reader has a copy of one piece at most. */
    struct buffer queue;
    uint32_t tag; /* of the piece that the readers are taking; 0 for none */
    struct timer advance;
} input;

static void hand_out(const struct frame *frame)
{
    /* A terminal cannot be closed for input alone. Its end of file is Ctrl-D, twice in mid-line. */
    input.ended = !frame->body.size;
    size_t keys = input.ended ? 1U + input.in_line : 0;
    input.in_line = !input.ended && frame->body.data[frame->body.size - 1] != '\n';
    for (size_t i = 0; i < input.count; i++)
        stream_write(&input.all[i]->stream, reader_of("\4\4", input.all[i]->terminal ? keys : 0),
                     frame->body);
    input.tag = frame->tag;
}

static void advance(void *context)
{
    (void)context;
    for (struct frame frame;; hand_out(&frame)) {
        bool wanted = false, bad;
        for (size_t i = 0; i < input.count; i++) {
            if (input.all[i]->stream.out.size)
                return;
            wanted |= !input.all[i]->stream.broken;
        }
        if (input.tag && wanted)
            agent_row(input.tag, NO_PROC, &(struct strings){0});
        ack_done(input.tag);
        input.tag = 0;
        if (!frame_take(&input.queue, &frame, &bad))
            return;
    }
}

static void drained(void *context)
{
    struct stdin_target *target = context;
    if (input.ended && !target->terminal)
        stream_close(&target->stream);
    timer_start(&input.advance, 0, advance, NULL);
}

static void add_target(uint32_t proc, int fd, bool terminal)
{
    struct stdin_target *target = *APPEND(input.all, input.count) = mem_new(1, sizeof *target);
    *target = (struct stdin_target){proc, terminal, {.on_drained = drained, .context = target}};
    stream_open(&target->stream, -1, fd);
}

int rank_stdin_open(uint32_t proc)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    add_target(proc, ends[1], false);
    return ends[0];
}

bool rank_stdin_open_terminal(struct rank *rank, int *fds)
{
    int master = output_make_terminal(false, &fds[FD_STDIN]);
    if (master < 0)
        return false;
    output_adopt_terminal(rank, master);
    int keys = fcntl(master, F_DUPFD_CLOEXEC, 3);
    if (keys < 0)
        return false;
    add_target(rank->proc, keys, true);
    return (fds[FD_STDOUT] = dup(fds[FD_STDIN])) >= 0 && (fds[FD_STDERR] = dup(fds[FD_STDIN])) >= 0;
}

void rank_stdin_close(uint32_t proc)
{
    for (size_t i = 0; i < input.count; i++)
        if (input.all[i]->proc == proc) {
            stream_close(&input.all[i]->stream);
            timer_start(&input.advance, 0, advance, NULL);
        }
}

void rank_stdin_write(struct frame *frame)
{
    if (input.tag || input.queue.size)
        put_frame(&input.queue, frame);
    else
        hand_out(frame);
    timer_start(&input.advance, 0, advance, NULL);
}

void rank_stdin_resize(struct frame *frame)
{
    struct winsize size = {.ws_row = get_u16(&frame->body)};
    size.ws_col = get_u16(&frame->body);
    for (size_t i = 0; i < input.count; i++)
        if (input.all[i]->terminal && input.all[i]->stream.open)
            ioctl(input.all[i]->stream.out_fd, TIOCSWINSZ, &size);
}
