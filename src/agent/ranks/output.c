#include "agent/ranks/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/credit.h"
#include "agent/core/self.h"
#include "agent/tree/children.h"
#include "base/file.h"

enum {
    CHUNK = 128 << 10,
    PIPE_SIZE = 64 << 10,
    MOST_WIDE_PIPES = 16,    /* a user's pipes share one allowance */
    LONGEST_LINE = 1 << 20,  /* beyond it, a line goes in pieces */
    MOST_HELD = 4 << 20,     /* when unfinished lines take this much together, */
    CROWDED_LINE = 16 << 10, /* lines beyond this do */
    PAUSE = 40,
    LAST_READS = 32,      /* enough to empty a pty, which gives 4 KiB at a time */
    LAST_BYTES = 2 << 20, /* more than a pipe holds: an orphan that was spared may write for ever */
};

struct outlet {
    struct outlet **owner, *next_starved;
    uint32_t tag;
    int fd;
    enum eagerness eagerness;
    bool starved, wide;
    size_t after_finish;
    struct buffer held;
    struct watch watch;
    struct timer pause;
};

static struct {
    size_t open, held, wide;
    struct outlet *starved, *last_starved; /* waiting for credit, in turn */
    bool finishing;
    struct timer feed;
} output;

static void emit(const struct outlet *outlet, const char *bytes, size_t size)
{
    const struct agent *self = agent_self();
    credit_spend(size);
    if (size)
        self->up(&(struct frame){MSG_OUTPUT, self->node, outlet->tag, reader_of(bytes, size)});
}

static void emit_held(void *context)
{
    struct outlet *outlet = context;
    timer_stop(&outlet->pause);
    emit(outlet, outlet->held.data, outlet->held.size);
    output.held -= outlet->held.size;
    buffer_consume(&outlet->held, outlet->held.size);
    if (outlet->held.capacity > CROWDED_LINE)
        buffer_free(&outlet->held);
}

static void hold(struct outlet *outlet, const char *bytes, size_t size)
{
    put_raw(&outlet->held, bytes, size);
    output.held += size;
}

static void assemble(struct outlet *outlet, const char *bytes, size_t size)
{
    const char *end = bytes + size,
               *last = outlet->eagerness == EAGER_ALWAYS ? end - 1 : memrchr(bytes, '\n', size);
    if (last && outlet->held.size) {
        const char *rest = (const char *)memchr(bytes, '\n', size) + 1;
        hold(outlet, bytes, (size_t)(rest - bytes));
        emit_held(outlet);
        bytes = rest;
    }
    if (last) {
        emit(outlet, bytes, (size_t)(last + 1 - bytes));
        bytes = last + 1;
    }
    hold(outlet, bytes, (size_t)(end - bytes));
    if (outlet->held.size >= (output.held > MOST_HELD ? CROWDED_LINE : LONGEST_LINE))
        emit_held(outlet);
    else if (outlet->held.size && outlet->eagerness == EAGER_PAUSE && !timer_running(&outlet->pause))
        timer_start(&outlet->pause, PAUSE, emit_held, outlet);
}

static void close_outlet(struct outlet *outlet)
{
    emit_held(outlet);
    buffer_free(&outlet->held);
    watch_stop(&outlet->watch);
    file_close(&outlet->fd);
    *outlet->owner = NULL;
    output.wide -= outlet->wide;
    if (!outlet->starved)
        loop_free(outlet);
    if (!--output.open)
        agent_review();
}

/* Returns whether more may be there. */
static bool read_outlet(struct outlet *outlet, size_t most)
{
    static char chunk[CHUNK];
    ssize_t got = read(outlet->fd, chunk, most);
    if (got > 0)
        assemble(outlet, chunk, (size_t)got);
    if (got >= PIPE_SIZE && !outlet->wide && output.wide < MOST_WIDE_PIPES) {
        outlet->wide = true;
        output.wide++;
        fcntl(outlet->fd, F_SETPIPE_SZ, CHUNK);
    }
    outlet->after_finish += output.finishing && got > 0 ? (size_t)got : 0;
    bool empty = got < 0 && errno == EAGAIN;
    if (got > 0 ? outlet->after_finish > LAST_BYTES : !empty || output.finishing)
        close_outlet(outlet);
    return got > 0 && outlet->fd >= 0;
}

static void starve(struct outlet *outlet)
{
    if (outlet->starved)
        return;
    watch_stop(&outlet->watch);
    /* The rest of its line may be in the pipe. */
    timer_stop(&outlet->pause);
    outlet->starved = true;
    outlet->next_starved = NULL;
    *(output.starved ? &output.last_starved->next_starved : &output.starved) = outlet;
    output.last_starved = outlet;
}

static size_t allowance(void)
{
    return (size_t)LESSER(GREATER(credit_available(), PIPE_SIZE / 16), CHUNK);
}

static void ready(void *context, unsigned events)
{
    (void)events;
    if (credit_available() > 0 && !output.starved)
        read_outlet(context, allowance());
    else
        starve(context);
}

static void feed(void *context)
{
    (void)context;
    while (output.starved && credit_available() > 0) {
        struct outlet *outlet = output.starved;
        output.starved = outlet->next_starved;
        outlet->starved = false;
        if (outlet->fd < 0) {
            loop_free(outlet);
            continue;
        }
        bool more = read_outlet(outlet, allowance());
        if (more && output.finishing)
            starve(outlet);
        else if (outlet->fd >= 0)
            watch_set(&outlet->watch, outlet->fd, WATCH_READ, ready, outlet);
    }
}

void output_credit(uint32_t bytes)
{
    credit_add(bytes);
    /* The children first: the ranks here would leave them nothing. */
    if (credit_available() > 0)
        tree_return_credit();
    timer_start(&output.feed, 0, feed, NULL);
}

void output_credit_without_end(void)
{
    credit_add(INT64_MAX / 2 - credit_available());
    output_credit(0);
}

static void add_outlet(struct rank *rank, int stream, int fd, enum eagerness eagerness)
{
    struct outlet *outlet = rank->outlets[stream] = mem_new(1, sizeof *outlet);
    outlet->owner = &rank->outlets[stream];
    outlet->tag = 2 * rank->proc + (uint32_t)stream;
    outlet->fd = fd;
    outlet->eagerness = eagerness;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    watch_set(&outlet->watch, fd, WATCH_READ, ready, outlet);
    output.open++;
}

int output_make_terminal(bool raw, int *slave)
{
    const struct job *job = agent_self()->job;
    int master;
    struct termios modes;
    if (openpty(&master, slave, NULL, NULL, &(struct winsize){job->rows, job->columns, 0, 0}) < 0)
        return -1;
    fcntl(master, F_SETFD, FD_CLOEXEC);
    if (raw && tcgetattr(*slave, &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(*slave, TCSANOW, &modes);
    }
    return master;
}

int output_open(struct rank *rank, int stream)
{
    const struct job *job = agent_self()->job;
    /* On a pty, stdio writes line by line, as it would on the user's terminal. */
    int ends[2] = {-1, -1};
    if (stream == 0 && job->rows)
        ends[0] = output_make_terminal(true, &ends[1]);
    if (ends[0] < 0 && pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    enum eagerness eagerness = job->eagerness[stream];
    if (eagerness == EAGER_READER)
        eagerness = job_reads_stdin(job, rank->proc) ? EAGER_PAUSE : EAGER_NEVER;
    add_outlet(rank, stream, ends[0], eagerness == EAGER_ALWAYS && rank->proc ? EAGER_NEVER : eagerness);
    return ends[1];
}

void output_adopt_terminal(struct rank *rank, int master)
{
    add_outlet(rank, 0, master, EAGER_ALWAYS);
}

void output_hurry(struct rank *rank)
{
    for (int stream = 0; stream < 2; stream++) {
        struct outlet *const *outlet = &rank->outlets[stream];
        for (int reads = 0; reads < LAST_READS && *outlet && credit_available() > -LONGEST_LINE; reads++)
            if (!read_outlet(*outlet, CHUNK) && *outlet) {
                emit_held(*outlet);
                break;
            }
    }
}

void output_finish(void)
{
    if (output.finishing)
        return;
    output.finishing = true;
    for (size_t i = 0; i < ranks_count(); i++)
        for (int stream = 0; stream < 2; stream++)
            if (ranks_at(i)->outlets[stream])
                starve(ranks_at(i)->outlets[stream]);
    feed(NULL);
}

bool output_over(void)
{
    return !output.open;
}
