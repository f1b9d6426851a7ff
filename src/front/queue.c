#include "front/queue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/acceptor.h"
#include "base/file.h"
#include "common/control_wire.h"
#include "common/job_sockets.h"
#include "common/task.h"
#include "front/early_control.h"
#include "front/labels.h"
#include "front/queue_turn.h"

/* Milliseconds. A short wait shows no progress line. */
enum { FIRST_PROGRESS = 500 };

static struct {
    struct attempt *attempt;
    void (*end)(int signal);
    struct task turn;
    struct acceptor acceptor;
    int caller; /* whose request is awaited, or -1 */
    struct watch request;
    struct timer request_due, progress;
    char *waits_for;
    bool waiting, granted;
} queue = {.caller = -1};

bool queue_enter(struct attempt *attempt)
{
    char *directory = job_sockets_directory();
    attempt->ticket = boot_clock();
    if (directory) {
        attempt->queue.path = text_format("%s/" QUEUE_PREFIX "%s", directory, attempt->job.id);
        attempt->queue.waiting_path = text_format("%s/" QUEUE_WAITING_PREFIX "%016llx-%s", directory,
                                                  (unsigned long long)attempt->ticket, attempt->job.id);
    }
    attempt->queue.fifo = -1;
    bool entered = directory && queue_fifo_renew(&attempt->queue.fifo, attempt->queue.path, QUEUE_HOLDS);
    if (!directory)
        complain("--queue needs a private directory in /tmp, /dev/shm or /var/tmp, and none can be made");
    else if (!entered)
        complain("--queue: cannot use %s: %s", directory, strerror(errno));
    free(directory);
    return entered;
}

bool queue_is_due(const struct attempt *attempt)
{
    bool lost = false;
    for (uint32_t i = 0; i < attempt->plan->host_count; i++)
        lost |= attempt->plan->hosts[i].lost && attempt->plan->hosts[i].slots;
    return attempt->queue.path && !attempt->status && (!queue.granted || lost);
}

static void show_progress(void *context)
{
    (void)context;
    labels_show_progress(queue.waits_for ? queue.waits_for : "");
}

static void take_slots(struct reader *body)
{
    struct plan *plan = queue.attempt->plan;
    for (struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        host->slots = get_u32(body);
        host_free(&host->host);
        host->host = get_host(body);
        host_own(&host->host);
    }
    queue.granted = true;
    queue_stop();
}

static void hear(void *context, struct frame *frame)
{
    if (frame->tag == TURN_GRANTED) {
        take_slots(&frame->body);
    } else if (frame->tag == TURN_ENDED) {
        queue.end(get_u8(&frame->body));
    } else if (frame->tag == TURN_FAILED) {
        labels_show_message("%s", get_string(&frame->body));
        queue.end(0);
    } else {
        free(queue.waits_for);
        queue.waits_for = text_copy(get_string(&frame->body));
        if (!timer_running(&queue.progress))
            show_progress(context);
    }
}

static void hear_end(void *context, const struct task_end *end)
{
    (void)context, (void)end;
    labels_show_message("--queue: the process that waited for the job's slots was killed");
    queue.end(0);
}

static void await_request(void *context, int fd);

/* The helper serves callers too. Either may be unable to: this process is stopped, or that one waits for a
 * file. */
static void await_caller(void)
{
    if (queue.attempt->control >= 0)
        acceptor_start(&queue.acceptor, queue.attempt->control, await_request, NULL);
}

/* Hands the caller over. */
static int stop_awaiting_request(void)
{
    int fd = queue.caller;
    queue.caller = -1;
    watch_stop(&queue.request);
    timer_stop(&queue.request_due);
    return fd;
}

static void serve_caller(void *context)
{
    (void)context;
    const struct attempt *attempt = queue.attempt;
    struct strings about = attempt_describe(attempt, "queued", wall_clock(), plan_size(attempt->plan), 0);
    int number = early_control_serve(stop_awaiting_request(), &about);
    await_caller();
    if (number)
        queue.end(number);
}

static void hear_request(void *context, unsigned events)
{
    (void)events;
    serve_caller(context);
}

static void await_request(void *context, int fd)
{
    acceptor_stop(&queue.acceptor);
    queue.caller = fd;
    watch_set(&queue.request, fd, WATCH_READ, hear_request, context);
    timer_start(&queue.request_due, EARLY_REQUEST_TIMEOUT, serve_caller, context);
}

void queue_wait(struct attempt *attempt, void (*end)(int signal))
{
    static int kept[2];
    kept[0] = attempt->queue.fifo;
    kept[1] = attempt->control;
    queue.attempt = attempt;
    queue.end = end;
    queue.granted = false;
    queue.waiting =
        task_start(&queue.turn,
                   &(struct task_plan){queue_turn_wait, hear, hear_end, labels_show_hang, attempt,
                                       .helper = {.keep = kept, .keep_count = COUNT(kept)},
                                       .patience = WARN_OF_HANG_AFTER, .may_idle = true, .hang = HANG_QUEUE});
    if (!queue.waiting) {
        labels_show_message("cannot start a process: %s", strerror(errno));
        end(0);
        return;
    }
    await_caller();
    timer_start(&queue.progress, FIRST_PROGRESS, show_progress, NULL);
    loop_run();
}

void queue_stop(void)
{
    if (!queue.waiting)
        return;
    queue.waiting = false;
    acceptor_stop(&queue.acceptor);
    /* A caller that is hung up on calls again. */
    file_close(&(int){stop_awaiting_request()});
    timer_stop(&queue.progress);
    task_stop(&queue.turn);
    labels_show_progress("");
    loop_stop();
}
