#include "front/show.h"

#include <errno.h>
#include <string.h>

#include "front/labels.h"
#include "front/writers.h"

enum { MOST_QUEUED = 256 << 10 };

static struct {
    const struct attempt *attempt;
    struct link *link;
    struct show_hooks hooks;
    uint32_t owed;      /* bytes of credit */
    struct buffer held; /* frames that wait until the ranks' files are open */
    bool open_failed;
    struct timer release;
} show;

static void return_credit(void)
{
    if (show.owed > show.attempt->job.window / 4 && writers_backlog() < MOST_QUEUED) {
        link_post(show.link, MSG_CREDIT, 0, show.owed, NULL);
        show.owed = 0;
    }
}

static void show_now(struct frame *frame)
{
    if (frame->type == MSG_OUTPUT) {
        labels_show_output(frame);
        show.owed += (uint32_t)frame->body.size;
        return_credit();
    } else if (frame->type == MSG_FRONT_NEW_ATTEMPT) {
        show.owed = 0;
        labels_begin_attempt();
    } else if (frame->type == MSG_FRONT_SAY) {
        labels_show_message("%s", get_string(&frame->body));
    } else if (frame->type == MSG_FRONT_PRINT) {
        labels_show_progress("");
        output_queue_write(output_queue_standard(frame->tag > 0), frame->body.data, frame->body.size);
    } else {
        labels_show_progress(get_string(&frame->body));
    }
}

void show_frame(struct frame *frame)
{
    if (frame->type == MSG_FRONT_RANK)
        labels_introduce(frame, writers_open);
    else if (show.held.size || writers_opening())
        put_frame(&show.held, frame);
    else
        show_now(frame);
}

static void release_held(void *context)
{
    (void)context;
    struct frame frame;
    for (bool bad; !writers_opening() && frame_take(&show.held, &frame, &bad);)
        show_now(&frame);
    show.hooks.progress();
}

static void progress(void)
{
    if (show.held.size && !writers_opening())
        timer_start(&show.release, 0, release_held, NULL);
    return_credit();
    show.hooks.progress();
}

static void write_failed(const struct output_queue *queue, const char *why, int error)
{
    /* A terminal that has hung up sends SIGHUP, which the user may have chosen to ignore. */
    if (queue->terminal && error == EIO)
        return;
    if (error != EPIPE && queue != output_queue_standard(1))
        labels_show_message("cannot write %s: %s", queue->name, why);
    show.hooks.failed(error);
}

static void file_opened(uint32_t tag, struct output_queue *queue, const char *path, int error)
{
    labels_set_file(tag, queue);
    if (queue || show.open_failed)
        return;
    show.open_failed = true;
    labels_show_message("cannot write %s: %s", path, strerror(error));
    show.hooks.failed(error);
}

bool show_prepare(const struct attempt *attempt, struct link *link, const struct show_hooks *hooks)
{
    show.attempt = attempt;
    show.link = link;
    show.hooks = *hooks;
    labels_start(attempt->plan, attempt->began);
    return writers_prepare(attempt->plan->events,
                           &(struct writer_hooks){progress, write_failed, file_opened});
}

void show_begin_attempt(void)
{
    show_frame(&(struct frame){.type = MSG_FRONT_NEW_ATTEMPT});
}

bool show_is_done(void)
{
    return !show.held.size && !writers_opening() && !writers_backlog();
}
