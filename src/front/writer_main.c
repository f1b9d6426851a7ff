#include "front/writer_main.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/table.h"
#include "common/task.h"

/* Where events share a stream with the ranks' output, they wait so long for an unfinished line to end. */
enum { LINE_TIMEOUT = 1000 };
enum { MOST_INHERITED = 256, MARGIN = 500 };

static struct {
    struct link front;
    uint32_t unacknowledged;
    struct output_queue *log;
    struct stream events;
    bool in_line;   /* the log's last byte is in the middle of a line of output */
    int log_error;  /* that an event met, and that the front has yet to hear of as a loss of output */
    int open_error; /* after one, no other file is emptied */
    bool front_ended, dropping;
    struct table by_path;
    bool may_hang;  /* one of the files that it has opened */
    int *inherited; /* descriptors that are kept only so that /dev/stdout and the like can be opened */
    size_t inherited_count;
    struct timer review, line_timeout, last_wait;
} writer;

static void tell(enum writer_message message, uint32_t node, struct buffer *body)
{
    link_post(&writer.front, MSG_HELPER, node, message, body);
    /* The next write may never return. */
    stream_flush(&writer.front.lanes[LANE_ORDERS]);
}

static void stop(void *context)
{
    (void)context;
    loop_stop();
}

static void review(void *context)
{
    if (writer.unacknowledged && (writer.dropping || !output_queues_size())) {
        tell(WRITER_WROTE, writer.unacknowledged, NULL);
        writer.unacknowledged = 0;
    }
    if (!writer.front_ended || (writer.log && !writer.events.ended))
        return;
    if (!output_queues_size())
        loop_stop();
    else if (!timer_running(&writer.last_wait))
        timer_start(&writer.last_wait, WRITER_LAST_WAIT, stop, context);
}

static void review_soon(void)
{
    timer_start(&writer.review, 0, review, NULL);
}

static void write_failed(const struct output_queue *queue, int error)
{
    struct buffer body = {0};
    put_u32(&body, (uint32_t)error);
    bool only_events = queue == writer.log && !writer.unacknowledged;
    writer.log_error = only_events ? error : 0;
    tell(only_events ? WRITER_LOG_FAILED : WRITER_FAILED, queue->index, &body);
}

static void end_line(void *context);

/* Passes on the whole lines that have come. A NUL takes back the half line of a sender that was killed. */
static void write_events(void *context)
{
    struct buffer *in = &writer.events.in;
    for (const char *end; in->size && (end = memchr(in->data, '\n', in->size));) {
        if (writer.in_line) {
            if (!timer_running(&writer.line_timeout))
                timer_start(&writer.line_timeout, LINE_TIMEOUT, end_line, context);
            return;
        }
        const char *cut = memrchr(in->data, '\0', (size_t)(end - in->data)),
                   *start = cut ? cut + 1 : in->data;
        output_queue_write(writer.log, start, (size_t)(end + 1 - start));
        buffer_consume(in, (size_t)(end + 1 - in->data));
    }
    timer_stop(&writer.line_timeout);
}

static void end_line(void *context)
{
    output_queue_write(writer.log, "\n", 1);
    writer.in_line = false;
    write_events(context);
}

/*
 * A writer that is killed on a dead file server cannot finish its exit, and could hold the user's pipes open
 * for ever. A directory takes their place, so that a name such as /dev/stdout can no longer be opened.
 */
static void drop_inherited(void)
{
    int root = writer.inherited_count ? file_open("/", O_PATH | O_CLOEXEC) : -1;
    while (root >= 0 && writer.inherited_count)
        dup2(root, writer.inherited[--writer.inherited_count]);
    file_close(&root);
}

/* NULL with `open_error`. A restart names the same files again, and gets the same queues. */
static const struct output_queue *find_or_open(const char *path)
{
    struct reader key = table_key(path);
    const struct output_queue *queue = output_queue_at(table_get_index(&writer.by_path, key));
    if (queue || writer.open_error)
        return queue;
    if ((queue = output_queue_open(path, O_NONBLOCK, true))) {
        table_set_index(&writer.by_path, key, queue->index);
        writer.may_hang |= file_may_hang(queue->fd, path);
    } else {
        writer.open_error = errno;
    }
    return queue;
}

static void open_file(uint32_t ticket, struct reader request)
{
    const char *path = get_string(&request);
    const struct output_queue *queue = find_or_open(path);
    struct buffer body = {0};
    put_u32(&body, queue ? 0 : (uint32_t)writer.open_error);
    put_u32(&body, queue ? queue->index : 0);
    put_u8(&body, queue && queue->terminal);
    put_string(&body, path);
    tell(WRITER_OPENED, ticket, &body);
}

static void write_output(struct output_queue *queue, struct reader bytes)
{
    if (writer.may_hang)
        drop_inherited();
    writer.unacknowledged += (uint32_t)bytes.size;
    if (queue != writer.log) {
        output_queue_write(queue, bytes.data, bytes.size);
    } else if (writer.log_error) {
        write_failed(queue, writer.log_error);
    } else if (!writer.dropping || !queue->watch.events) {
        output_queue_write(queue, bytes.data, bytes.size);
        writer.in_line = bytes.data[bytes.size - 1] != '\n';
        write_events(NULL);
    }
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    if (frame->tag == WRITER_WRITE)
        write_output(output_queue_at(frame->node), frame->body);
    else if (frame->tag == WRITER_OPEN)
        open_file(frame->node, frame->body);
    else if (writer.log)
        writer.dropping = true;
    else
        output_queues_stop_waiting();
    review_soon();
}

/* A file server may take the last bytes, or refuse them, only now. */
static void close_files(void)
{
    struct output_queue *queue;
    drop_inherited();
    for (uint32_t i = 0; (queue = output_queue_at(i)); i++) {
        if (!queue->used)
            continue;
        WAITING_FOR(queue->path);
        if (close(queue->fd) < 0 && !queue->dead)
            write_failed(queue, errno);
    }
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    writer.front_ended = true;
    review_soon();
}

static void events_ended(void *context, int error)
{
    (void)error;
    if (timer_running(&writer.line_timeout))
        end_line(context);
    review_soon();
}

void writer_main(int fd, struct writer_setup *setup)
{
    file_close(&setup->unwanted);
    for (int other = 0; setup->opens_files && other < MOST_INHERITED; other++)
        if (other != fd && fcntl(other, F_GETFD) >= 0)
            *APPEND(writer.inherited, writer.inherited_count) = other;
    file_raise_limit();
    output_queues_start(review_soon, write_failed);
    link_open(&writer.front, fd, fd, hear, hear_end, NULL);
    if ((writer.log = setup->log)) {
        writer.events = (struct stream){.on_input = write_events, .on_end = events_ended};
        stream_open(&writer.events, setup->log_socket, setup->log_socket);
        /* Agent 0 sends events after the front has gone. A blocked reader is given up on before this. */
        task_die_if_left_hanging(setup->log_socket, WRITER_LAST_WAIT + MARGIN);
    }
    loop_run();
    close_files();
}
