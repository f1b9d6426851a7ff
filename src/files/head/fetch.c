/*
 * The head's side of --fetch. It passes the nodes' pieces to a helper that writes them, paces the nodes, and
 * knows whose results are not yet stored. See files/wire/fetch.h.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/task.h"
#include "files/head/fetch_write.h"
#include "files/head/internal.h"
#include "files/wire/fetch.h"

/* All nodes together may have ALL_WINDOWS under way, which bounds the memory of every agent. */
enum { ALL_WINDOWS = 8 << 20, LEAST_WINDOW = 16 << 10, LAST_WAIT = 1000 };

struct source {
    enum { SOURCE_CLEAR, SOURCE_HOLDING, SOURCE_SENDING, SOURCE_FAILED } state;
    char *directory, *problem;
};

static struct {
    struct source *sources; /* by node; NULL until one has reported */
    uint32_t sending;
    uint64_t files, bytes, written;
    char *problem; /* why all was stopped, or NULL */

    struct task storer;
    size_t unanswered;
    uint32_t differing;
    char *first_differing;

    bool finishing;
} fetch;

static void reply(uint32_t node, enum fetch_reply kind, uint32_t size)
{
    struct buffer body = {0};
    put_u8(&body, kind);
    put_u32(&body, size);
    put_u32(&body, GREATER(ALL_WINDOWS / GREATER(fetch.sending, 1), LEAST_WINDOW));
    files_head.hooks->reply(node, reader_of(body.data, body.size));
    buffer_free(&body);
}

/* Takes the problem. */
static void stop_all(char *problem)
{
    if (fetch.problem) {
        free(problem);
        return;
    }
    fetch.problem = problem;
    task_hang_up(&fetch.storer);
    reply(ALL_NODES, FETCH_KEEP, 0);
}

static void warn(char *text)
{
    if (!files_head.plan->settings.quiet)
        files_head.hooks->say(text);
    free(text);
}

static void tell_of_left_results(uint32_t node)
{
    const struct source *source = &fetch.sources[node];
    const char *why = source->problem ? source->problem : fetch.problem;
    char *text = text_format("%s results stay in %s: %s", source->state == SOURCE_HOLDING ? "any" : "the",
                             source->directory, why ? why : "the node was lost");
    files_head.hooks->results_left(node, text);
    free(text);
}

static void conclude(void)
{
    fetch.sending = 0;
    if (fetch.files && !files_head.plan->fetch)
        warn(text_format("discarding %llu new or changed file%s in the staged directory; "
                         "--fetch DIR brings results back",
                         (unsigned long long)fetch.files, fetch.files > 1 ? "s" : ""));
    if (fetch.differing)
        warn(text_format("--fetch: hosts wrote different bytes to %s%s; each is kept as NAME.HOST",
                         fetch.first_differing, fetch.differing > 1 ? " and other files" : ""));
    for (uint32_t node = 0; fetch.sources && node <= files_head.plan->host_count; node++)
        if (fetch.sources[node].state != SOURCE_CLEAR)
            tell_of_left_results(node);
    files_head.hooks->fetched();
}

static void hear_storer(void *context, struct frame *frame)
{
    (void)context;
    struct source *source = &fetch.sources[frame->node];
    if (frame->tag == STORER_DIFFERS) {
        if (!fetch.differing++)
            fetch.first_differing = text_copy(get_string(&frame->body));
    } else if (frame->tag == STORER_TOOK) {
        uint32_t size = get_u32(&frame->body);
        task_set_may_idle(&fetch.storer, !--fetch.unanswered);
        fetch.written += size;
        if (source->state == SOURCE_SENDING)
            reply(frame->node, FETCH_WRITTEN, size);
    } else if (source->state == SOURCE_SENDING) {
        bool stored = frame->tag == STORER_STORED;
        fetch.sending--;
        source->state = stored ? SOURCE_CLEAR : SOURCE_FAILED;
        source->problem = text_copy(get_string(&frame->body));
        reply(frame->node, stored ? FETCH_STORED : FETCH_KEEP, 0);
    }
}

static void storer_ended(void *context, const struct task_end *end)
{
    (void)context, (void)end;
    if (fetch.finishing)
        conclude();
    else
        stop_all(text_copy(TASK_WAS_KILLED));
}

/* It is not killed yet, so that it can remove its unfinished files if the file system comes back. */
static void storer_hangs(void *context, const char *message)
{
    (void)context;
    stop_all(text_copy(message));
}

static void start_storer(void)
{
    const struct plan *plan = files_head.plan;
    /* It outlives this process, to remove its unfinished files. */
    if (!task_start(&fetch.storer,
                    &(struct task_plan){fetch_write_main, hear_storer, storer_ended, storer_hangs,
                                        .helper.outlives_parent = true,
                                        .patience = plan->settings.start_timeout, .may_idle = true,
                                        .hang = HANG_FETCH, .subject = plan->fetch}))
        stop_all(text_format("cannot start a process: %s", strerror(errno)));
}

static void hear_found(struct source *source, struct reader body)
{
    bool any = get_u8(&body);
    fetch.files += get_u32(&body);
    fetch.bytes += get_u64(&body);
    if (source->state != SOURCE_HOLDING)
        return;
    source->state = any ? SOURCE_SENDING : SOURCE_CLEAR;
    if (any && !fetch.sending++)
        files_head.hooks->fetching();
    if (any && !fetch.storer.running && !fetch.problem)
        start_storer();
}

void files_hear(const struct frame *frame)
{
    const struct plan *plan = files_head.plan;
    if (!fetch.sources)
        fetch.sources = mem_new(plan->host_count + 1, sizeof *fetch.sources);
    struct source *source = &fetch.sources[frame->node];
    struct reader body = frame->body;
    if (frame->tag == FETCH_HELD) {
        if (plan->fetch && !source->directory)
            *source = (struct source){SOURCE_HOLDING, text_copy(get_string(&body)), NULL};
    } else if (frame->tag == FETCH_FOUND) {
        hear_found(source, body);
    } else if (source->state == SOURCE_SENDING && !fetch.problem) {
        fetch.unanswered++;
        task_set_may_idle(&fetch.storer, false);
        task_give(&fetch.storer, frame);
    } else if (source->state == SOURCE_HOLDING && frame->tag == FETCH_END && !source->problem) {
        source->problem = text_copy(get_string(&body));
    }
}

/* A node that is lost half way stays SOURCE_SENDING, for the helper may yet have got all of it. */
static bool is_under_way(void)
{
    for (uint32_t node = 0; fetch.sending && !fetch.problem && node <= files_head.plan->host_count; node++)
        if (fetch.sources[node].state == SOURCE_SENDING && files_head.hooks->is_linked(node))
            return true;
    return false;
}

void files_stop_fetch(bool for_good)
{
    if (!fetch.finishing && (for_good || is_under_way()))
        stop_all(text_copy("the fetch was interrupted"));
}

void files_finish_fetch(void)
{
    fetch.finishing = true;
    task_hang_up(&fetch.storer);
    task_set_timeout(&fetch.storer, LAST_WAIT);
    if (!fetch.storer.running)
        conclude();
}

void fetch_put_progress(struct buffer *line)
{
    if (is_under_way())
        put_format(line, "fetching: %.0f/%.0f MiB", (double)LESSER(fetch.written, fetch.bytes) / (1 << 20),
                   (double)fetch.bytes / (1 << 20));
}
