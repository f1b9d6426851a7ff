#include "agent/ranks/output.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "agent/core/credit.h"
#include "agent/core/self.h"
#include "agent/ranks/last_words.h"
#include "agent/tree/children.h"
#include "base/file.h"

enum {
    CHUNK = 128 << 10,
    PIPE_SIZE = 64 << 10,
    MOST_ENLARGED_PIPES = 16, /* the kernel limits the total size of a user's pipes */
    LONGEST_LINE = 1 << 20,   /* a longer line is sent in pieces */
    MOST_HELD = 4 << 20,      /* if all unfinished lines together are larger than this, */
    CROWDED_LINE = 16 << 10,  /* then lines longer than this are sent in pieces */
    PAUSE = 40,
    LAST_READS = 32,      /* enough to empty a pty, which gives 4 KiB at a time */
    LAST_BYTES = 2 << 20, /* more than a pipe holds: an orphan that was spared may write for ever */
};

struct output_source {
    struct rank *rank;
    struct output_source *next_waiting;
    uint32_t tag;
    int fd;
    enum flush_policy flush_policy;
    bool waiting, enlarged;
    size_t after_finish;
    struct buffer held;
    struct watch watch;
    struct timer pause;
};

static struct {
    size_t open, held, enlarged;
    struct output_source *waiting, *last_waiting; /* waiting for credit, in turn */
    bool finishing;
    uint64_t last_read;    /* 0 before the first. It is moved on by each suspension since */
    uint64_t suspended_at; /* or 0 */
    struct timer read_waiting;
} output;

static void emit(const struct output_source *source, const char *bytes, size_t size)
{
    const struct agent *self = agent_self();
    credit_spend(size);
    if (size)
        self->up(&(struct frame){MSG_OUTPUT, self->node, source->tag, reader_of(bytes, size)});
}

static void emit_held(void *context)
{
    struct output_source *source = context;
    timer_stop(&source->pause);
    emit(source, source->held.data, source->held.size);
    output.held -= source->held.size;
    buffer_consume(&source->held, source->held.size);
    if (source->held.capacity > CROWDED_LINE)
        buffer_free(&source->held);
}

static void hold(struct output_source *source, const char *bytes, size_t size)
{
    put_raw(&source->held, bytes, size);
    output.held += size;
}

static void assemble(struct output_source *source, const char *bytes, size_t size)
{
    const char *end = bytes + size,
               *last = source->flush_policy == FLUSH_AT_ONCE ? end - 1 : memrchr(bytes, '\n', size);
    if (last && source->held.size) {
        const char *rest = (const char *)memchr(bytes, '\n', size) + 1;
        hold(source, bytes, (size_t)(rest - bytes));
        emit_held(source);
        bytes = rest;
    }
    if (last) {
        emit(source, bytes, (size_t)(last + 1 - bytes));
        bytes = last + 1;
    }
    hold(source, bytes, (size_t)(end - bytes));
    if (source->held.size >= (output.held > MOST_HELD ? CROWDED_LINE : LONGEST_LINE))
        emit_held(source);
    else if (source->held.size && source->flush_policy == FLUSH_AFTER_PAUSE && !timer_running(&source->pause))
        timer_start(&source->pause, PAUSE, emit_held, source);
}

static void close_source(struct output_source *source)
{
    emit_held(source);
    buffer_free(&source->held);
    watch_stop(&source->watch);
    file_close(&source->fd);
    source->rank->outputs[source->tag % 2] = NULL;
    output.enlarged -= source->enlarged;
    if (!source->waiting)
        loop_free(source);
    if (!--output.open)
        agent_review();
}

/* Returns whether more may be there. */
static bool read_source(struct output_source *source, size_t most)
{
    char chunk[CHUNK];
    ssize_t got = read(source->fd, chunk, most);
    if (got > 0) {
        output.last_read = loop_now();
        if (source->rank->state != RANK_GONE)
            last_words_add(&source->rank->last_words, chunk, (size_t)got);
        assemble(source, chunk, (size_t)got);
    }
    if (got >= PIPE_SIZE && !source->enlarged && output.enlarged < MOST_ENLARGED_PIPES) {
        source->enlarged = true;
        output.enlarged++;
        fcntl(source->fd, F_SETPIPE_SZ, CHUNK);
    }
    source->after_finish += output.finishing && got > 0 ? (size_t)got : 0;
    bool empty = got < 0 && errno == EAGAIN;
    if (got > 0 ? source->after_finish > LAST_BYTES : !empty || output.finishing)
        close_source(source);
    return got > 0 && source->fd >= 0;
}

static void wait_for_credit(struct output_source *source)
{
    if (source->waiting)
        return;
    watch_stop(&source->watch);
    /* The pause must not end the line, whose rest may be waiting in the pipe. */
    timer_stop(&source->pause);
    source->waiting = true;
    source->next_waiting = NULL;
    *(output.waiting ? &output.last_waiting->next_waiting : &output.waiting) = source;
    output.last_waiting = source;
}

static size_t allowance(void)
{
    return (size_t)LESSER(GREATER(credit_available(), PIPE_SIZE / 16), CHUNK);
}

static void ready(void *context, unsigned events)
{
    (void)events;
    if (credit_available() > 0 && !output.waiting)
        read_source(context, allowance());
    else
        wait_for_credit(context);
}

static void read_waiting(void *context)
{
    (void)context;
    while (output.waiting && credit_available() > 0) {
        struct output_source *source = output.waiting;
        output.waiting = source->next_waiting;
        source->waiting = false;
        if (source->fd < 0) {
            loop_free(source);
            continue;
        }
        bool more = read_source(source, allowance());
        if (more && output.finishing)
            wait_for_credit(source);
        else if (source->fd >= 0)
            watch_set(&source->watch, source->fd, WATCH_READ, ready, source);
    }
}

void output_credit(uint32_t bytes)
{
    credit_add(bytes);
    /* The children get credit first, because this node's own ranks would use it all. */
    if (credit_available() > 0)
        tree_return_credit();
    timer_start(&output.read_waiting, 0, read_waiting, NULL);
}

void output_credit_without_end(void)
{
    credit_add(INT64_MAX / 2 - credit_available());
    output_credit(0);
}

static void add_source(struct rank *rank, int stream, int fd, enum flush_policy flush_policy)
{
    struct output_source *source = rank->outputs[stream] = mem_new(1, sizeof *source);
    source->rank = rank;
    source->tag = 2 * rank->proc + (uint32_t)stream;
    source->fd = fd;
    source->flush_policy = flush_policy;
    fcntl(fd, F_SETFL, O_NONBLOCK);
    watch_set(&source->watch, fd, WATCH_READ, ready, source);
    output.open++;
}

/*
 * Not openpty: before glibc 2.33 it looks up the group tty, for which a static program loads the node's own
 * libc, and crashes if that is another version. devpts needs no grantpt.
 */
int output_make_terminal(bool raw, int *slave)
{
    const struct job *job = agent_self()->job;
    char name[64];
    struct termios modes;
    int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (master < 0 || unlockpt(master) < 0 || ptsname_r(master, name, sizeof name) != 0 ||
        (*slave = file_open(name, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
        file_close(&master);
        return -1;
    }
    ioctl(*slave, TIOCSWINSZ, &(struct winsize){job->rows, job->columns, 0, 0});
    if (raw && tcgetattr(*slave, &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(*slave, TCSANOW, &modes);
    }
    return master;
}

int output_open(struct rank *rank, int stream, bool terminal)
{
    const struct job *job = agent_self()->job;
    /* On a pty, stdio writes line by line, and a raw one passes every byte unchanged. */
    int ends[2] = {-1, -1};
    if (terminal)
        ends[0] = output_make_terminal(true, &ends[1]);
    if (ends[0] < 0 && pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    enum flush_policy flush_policy = job->flush_policy[stream];
    if (flush_policy == FLUSH_PROMPTS)
        flush_policy = job_reads_stdin(job, rank->proc) ? FLUSH_AFTER_PAUSE : FLUSH_LINES;
    add_source(rank, stream, ends[0],
               flush_policy == FLUSH_AT_ONCE && rank->proc ? FLUSH_LINES : flush_policy);
    return ends[1];
}

void output_adopt_terminal(struct rank *rank, int master)
{
    add_source(rank, 0, master, FLUSH_AT_ONCE);
}

void output_flush_rank(struct rank *rank)
{
    for (int stream = 0; stream < 2; stream++) {
        struct output_source *const *source = &rank->outputs[stream];
        for (int reads = 0; reads < LAST_READS && *source && credit_available() > -LONGEST_LINE; reads++)
            if (!read_source(*source, CHUNK) && *source) {
                emit_held(*source);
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
            if (ranks_at(i)->outputs[stream])
                wait_for_credit(ranks_at(i)->outputs[stream]);
    read_waiting(NULL);
}

void output_suspend(bool suspended)
{
    if (!suspended && output.suspended_at && output.last_read)
        output.last_read = LESSER(output.last_read + loop_now() - output.suspended_at, loop_now());
    output.suspended_at = !suspended ? 0 : output.suspended_at ? output.suspended_at : loop_now();
}

uint64_t output_silence(void)
{
    return output.waiting ? 0 : output.last_read ? loop_now() - output.last_read : UINT32_MAX;
}

bool output_over(void)
{
    return !output.open;
}
