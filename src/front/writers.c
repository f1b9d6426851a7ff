#include "front/writers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"
#include "front/labels.h"
#include "front/writer_main.h"

/* Once the job must end, a writer that makes no progress for so many milliseconds is abandoned. */
enum { PROGRESS_TIMEOUT = 1000 };

struct writer {
    struct task task;
    struct writer_setup setup;
    size_t unwritten, opening;
    bool closing, has_hung;
    /* the one queue that it writes; NULL if it writes all the ranks' files */
    const struct output_queue *queue;
    struct timer deadline;
};

static struct {
    struct writer_hooks hooks;
    struct writer all[4], *files;
    size_t count;
    struct output_queue *log; /* the event log, which may be stdout or stderr as well */
    bool dropping;
} writers;

static void queue_failed(const struct output_queue *queue, int error)
{
    writers.hooks.failed(queue, strerror(error), error);
}

/* The job does not depend on its event log. */
static void log_failed(const char *why)
{
    labels_show_message("--events: cannot write %s: %s", writers.log->name, why);
}

static bool has_only_events(const struct writer *writer)
{
    return writer->queue && writer->queue == writers.log &&
           writer->queue->index > output_queue_standard(1)->index;
}

/* What it was still to write is lost, and so is all that comes for it later. */
static void abandon(void *context)
{
    struct writer *writer = context;
    writer->unwritten = writer->opening = 0;
    timer_stop(&writer->deadline);
    labels_abandon(&writer->task);
    writers.hooks.progress();
}

static void watch_progress(struct writer *writer, bool progressed)
{
    if (!writers.dropping || !writer->task.running)
        return;
    if (writer->closing && !timer_running(&writer->deadline))
        timer_start(&writer->deadline, PROGRESS_TIMEOUT, abandon, writer);
    if (writer->closing)
        return;
    if (!writer->unwritten && !writer->opening)
        timer_stop(&writer->deadline);
    else if (progressed || !timer_running(&writer->deadline))
        timer_start(&writer->deadline, PROGRESS_TIMEOUT, abandon, writer);
}

static void forward(struct output_queue *queue, const char *bytes, size_t size)
{
    struct writer *writer = queue->context;
    if (!writer->task.running || writer->closing || !size)
        return;
    writer->unwritten += size;
    task_give(&writer->task, &(struct frame){MSG_HELPER, queue->index, WRITER_WRITE, reader_of(bytes, size)});
    watch_progress(writer, false);
}

static void hear_opened(struct writer *writer, uint32_t ticket, struct reader body)
{
    int error = (int)get_u32(&body);
    struct output_queue *queue = output_queue_at(get_u32(&body));
    bool terminal = get_u8(&body);
    const char *path = get_string(&body);
    if (!queue) {
        queue = output_queue_add_forwarded(path);
        queue->terminal = terminal;
        queue->forward = forward;
        queue->context = writer;
    }
    writer->opening--;
    writers.hooks.opened(ticket, error ? NULL : queue, path, error);
}

static void hear(void *context, struct frame *frame)
{
    struct writer *writer = context;
    struct reader body = frame->body;
    int error = (int)get_u32(&body);
    if (frame->tag == WRITER_WROTE)
        writer->unwritten -= frame->node;
    else if (frame->tag == WRITER_OPENED)
        hear_opened(writer, frame->node, frame->body);
    else if (frame->tag == WRITER_FAILED)
        queue_failed(output_queue_at(frame->node), error);
    else if (error != EPIPE) /* the log's reader may leave */
        log_failed(strerror(error));
    watch_progress(writer, true);
    writers.hooks.progress();
}

static void hear_end(void *context, const struct task_end *end)
{
    (void)end;
    static char files[] = "the ranks' output files", killed[] = TASK_WAS_KILLED;
    struct writer *writer = context;
    bool expected = writer->closing;
    abandon(writer);
    if (!expected && has_only_events(writer))
        log_failed(killed);
    else if (!expected)
        writers.hooks.failed(writer->queue ? writer->queue : &(struct output_queue){.name = files}, killed,
                             0);
}

/* A warning is one more write to stderr, so if every write there is slow, each warning would cause the next.
 */
static void hear_hang(void *context, const char *message)
{
    struct writer *writer = context;
    if (!writer->has_hung || writer->queue != output_queue_standard(1))
        labels_show_hang(context, message);
    writer->has_hung = true;
}

static void run_writer(void *context)
{
    struct writer *writer = context;
    writer_main(task_socket(), &writer->setup);
}

static struct writer *start_writer(struct output_queue *queue, struct writer_setup setup)
{
    struct writer *writer = &writers.all[writers.count];
    int keep[] = {queue ? queue->fd : -1, setup.log ? setup.log_socket : -1};
    /*
     * The name of a rank's file may be one of the user's descriptors, as /dev/stdout and /dev/fd/63 are. Only
     * the event log goes on after the front is killed, to get its `end`.
     */
    struct helper_options helper = {keep, COUNT(keep), .keep_all = !queue,
                                    .outlives_parent = setup.log != NULL};
    writer->setup = setup;
    if (!task_start(&writer->task,
                    &(struct task_plan){run_writer, hear, hear_end, hear_hang, writer, helper,
                                        WARN_OF_HANG_AFTER, .may_idle = true, .hang = HANG_STILL_WAITING}))
        return NULL;
    writers.count++;
    writer->queue = queue;
    if (queue) {
        queue->forward = forward;
        queue->context = writer;
    }
    return writer;
}

static bool start_log_writer(struct attempt *attempt, struct output_queue *log)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return false;
    const struct writer *writer = start_writer(log, (struct writer_setup){log, ends[1], .unwanted = -1});
    file_close(&ends[1]);
    attempt->events = ends[0];
    attempt->events_writer = writer ? writer->task.helper.pid : 0;
    return writer;
}

/* The front lets go of files that can hang, because closing one, as at its exit, can hang too. */
static bool start_all(struct attempt *attempt)
{
    WAITING_FOR(attempt->plan->events ? attempt->plan->events : STANDARD_FILES);
    struct output_queue *log = writers.log;
    const struct output_plan *output = &attempt->plan->output;
    bool may_hang[] = {file_may_hang(1, STANDARD_FILES), file_may_hang(2, STANDARD_FILES)};
    for (int stream = 0; stream < 2; stream++)
        if (may_hang[stream] && output_queue_standard(stream)->fd == stream + 1)
            output_queue_standard(stream)->path =
                file_path_of(stream + 1, output_queue_standard(stream)->name);
    if ((output->file[0] || output->file[1]) &&
        !(writers.files =
              start_writer(NULL, (struct writer_setup){.opens_files = true, .unwanted = attempt->control})))
        return false;
    if (log && !start_log_writer(attempt, log))
        return false;
    for (int stream = 0; stream < 2; stream++) {
        struct output_queue *queue = output_queue_standard(stream);
        if (may_hang[stream] && !queue->forward &&
            !start_writer(queue, (struct writer_setup){.unwanted = -1}))
            return false;
    }
    for (int stream = 0; stream < 2; stream++)
        if (may_hang[stream])
            silence_descriptor(stream + 1);
    if (log && log->fd > 2)
        file_close(&log->fd);
    return true;
}

bool writers_prepare(const char *events, const struct writer_hooks *hooks)
{
    writers.hooks = *hooks;
    output_queues_start(hooks->progress, queue_failed);
    if (!events || (writers.log = output_queue_open(events, O_APPEND, false)))
        return true;
    complain("--events: cannot write %s: %s", events, strerror(errno));
    return false;
}

bool writers_start(struct attempt *attempt)
{
    if (start_all(attempt))
        return true;
    complain("cannot start a process: %s", strerror(errno));
    for (size_t i = 0; i < writers.count; i++)
        task_stop(&writers.all[i].task);
    return false;
}

void writers_disown(void)
{
    for (size_t i = 0; i < writers.count; i++)
        if (writers.all[i].task.running)
            close(writers.all[i].task.helper.fd);
}

void writers_open(uint32_t ticket, const char *path)
{
    struct writer *writer = writers.files;
    if (!writer->task.running)
        return;
    struct buffer body = {0};
    put_string(&body, path);
    task_give(&writer->task,
              &(struct frame){MSG_HELPER, ticket, WRITER_OPEN, reader_of(body.data, body.size)});
    buffer_free(&body);
    writer->opening++;
    watch_progress(writer, false);
}

bool writers_opening(void)
{
    return writers.files && writers.files->opening;
}

size_t writers_backlog(void)
{
    size_t backlog = output_queues_size();
    for (size_t i = 0; i < writers.count; i++)
        backlog += writers.all[i].unwritten;
    return backlog;
}

void writers_stop_waiting(void)
{
    writers.dropping = true;
    output_queues_stop_waiting();
    for (struct writer *writer = writers.all; writer < writers.all + writers.count; writer++) {
        task_give(&writer->task, &(struct frame){MSG_HELPER, .tag = WRITER_DROP});
        watch_progress(writer, false);
    }
}

void writers_wake(void)
{
    for (size_t i = 0; i < writers.count; i++)
        task_wake(&writers.all[i].task);
}

static void close_writer(struct writer *writer)
{
    if (writer->closing)
        return;
    writer->closing = true;
    task_hang_up(&writer->task);
    bool hangs = writers.dropping && helper_stuck_on(&writer->task.helper, PROGRESS_TIMEOUT);
    /* Otherwise the job's output is waited for, as a file server may be slow to take it. */
    if (writers.dropping || has_only_events(writer))
        timer_start(&writer->deadline, hangs ? 0 : WRITER_LAST_WAIT + PROGRESS_TIMEOUT / 2, abandon, writer);
}

bool writers_close(void)
{
    /* The writer of stderr goes last, because the others may still give cause for a message. */
    struct writer *errors = output_queue_standard(1)->context;
    bool others = false;
    for (struct writer *writer = writers.all; writer < writers.all + writers.count; writer++)
        if (writer->task.running && writer != errors) {
            close_writer(writer);
            others = true;
        }
    if (!others && errors && errors->task.running)
        close_writer(errors);
    return !others && !(errors && errors->task.running);
}
