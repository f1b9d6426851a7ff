#include "front/labels.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "front/startup.h"

struct rank_label {
    uint32_t world, rank, size, node;
    char *host;
    struct output_queue *files[2];
};

static struct {
    const struct plan *plan;
    uint64_t began;
    struct rank_label *ranks; /* by proc */
    size_t count;
    bool progress_shown;
} labels;

void labels_start(const struct plan *plan, uint64_t began)
{
    labels.plan = plan;
    labels.began = began;
    /* The time zone's file is read now, while start-up is watched. */
    if (output_needs_ranks(&plan->output))
        tzset();
}

static void put_date(struct buffer *out)
{
    char text[40];
    time_t now = time(NULL);
    struct tm local;
    put_raw(out, text, strftime(text, sizeof text, "%a %b %e %H:%M:%S %Y", localtime_r(&now, &local)));
}

static void expand(struct buffer *out, const char *pattern, const struct rank_label *who, int stream)
{
    for (const char *at = pattern; *at; at++) {
        switch (*at == '%' && at[1] ? *++at : 0) {
        case 'r':
            put_format(out, "%u", who->rank);
            break;
        case 'R':
            put_format(out, "%0*u", snprintf(NULL, 0, "%u", who->size), who->rank);
            break;
        case 'h':
            put_text(out, who->host);
            break;
        case 'j':
            put_text(out, startup_job_id());
            break;
        case 'p':
            put_format(out, "%u", who->node);
            break;
        case 'g':
            put_format(out, "%u", who->world);
            break;
        case 't':
            put_format(out, "%llu",
                       (unsigned long long)(GREATER(wall_clock(), labels.began) - labels.began) / 1000);
            break;
        case 'T':
            put_date(out);
            break;
        case 's':
            put_text(out, stream ? "stderr" : "stdout");
            break;
        default:
            put_u8(out, (uint8_t)*at);
        }
    }
}

void labels_introduce(struct frame *frame, void (*open_file)(uint32_t, const char *))
{
    const struct output_plan *output = &labels.plan->output;
    while (labels.count <= frame->tag)
        (void)APPEND(labels.ranks, labels.count);
    struct rank_label *who = &labels.ranks[frame->tag];
    who->world = get_u32(&frame->body);
    who->rank = get_u32(&frame->body);
    who->size = get_u32(&frame->body);
    who->node = get_u32(&frame->body);
    free(who->host);
    who->host = text_copy(get_string(&frame->body));
    for (int stream = 0; stream < (output->merge ? 1 : 2); stream++) {
        if (!output->file[stream])
            continue;
        struct buffer path = {0};
        expand(&path, output->file[stream], who, stream);
        open_file(2 * frame->tag + (uint32_t)stream, buffer_text(&path));
        buffer_free(&path);
    }
}

void labels_set_file(uint32_t tag, struct output_queue *queue)
{
    labels.ranks[tag / 2].files[tag % 2] = queue;
}

void labels_begin_attempt(void)
{
    struct output_queue *queue;
    for (uint32_t i = 0; (queue = output_queue_at(i)); i++)
        queue->open_line = queue->open_line == NO_LINE ? NO_LINE : OLD_LINE;
}

static void erase_progress(void)
{
    if (labels.progress_shown)
        output_queue_write(output_queue_standard(1), "\r\033[K", 4);
    labels.progress_shown = false;
}

/*
 * With --tty the user's terminal is raw, and only rank 0 has a terminal of its own that adds carriage
 * returns.
 */
static bool needs_returns(const struct output_queue *queue)
{
    return queue->terminal && labels.plan->settings.tty;
}

static void write_lines(struct output_queue *queue, struct reader text, struct reader label)
{
    /* A failed write prints its message through this function, so the buffer is taken while it is in use. */
    static struct buffer spare;
    struct buffer lines = spare;
    spare = (struct buffer){0};
    for (bool at_start = queue->open_line == NO_LINE; text.size; at_start = true) {
        const char *end = memchr(text.data, '\n', text.size);
        struct reader line = get_raw(&text, end ? (size_t)(end + 1 - text.data) : text.size);
        put_raw(&lines, label.data, at_start ? label.size : 0);
        put_raw(&lines, line.data, line.size);
        if (end && needs_returns(queue))
            put_u8(&lines, '\r');
        if (lines.size > (64 << 10) || !text.size) {
            output_queue_write(queue, lines.data, lines.size);
            buffer_consume(&lines, lines.size);
        }
    }
    buffer_free(&spare);
    spare = lines;
}

static void end_line(struct output_queue *queue)
{
    if (queue->open_line != NO_LINE)
        write_lines(queue, reader_of("\n", 1), reader_of(NULL, 0));
    queue->open_line = NO_LINE;
}

static void show(struct output_queue *queue, const struct frame *frame, struct reader label)
{
    if (queue->terminal)
        erase_progress();
    /*
     * Another rank's unfinished line is ended first. Without labels, one rank's stdout and stderr mix as they
     * would without mpilite.
     */
    if (label.size ? queue->open_line != frame->tag : queue->open_line / 2 != frame->tag / 2)
        end_line(queue);
    if (label.size || (frame->tag && needs_returns(queue)))
        write_lines(queue, frame->body, label);
    else
        output_queue_write(queue, frame->body.data, frame->body.size);
    queue->open_line = frame->body.data[frame->body.size - 1] == '\n' ? NO_LINE : (int64_t)frame->tag;
}

void labels_show_output(const struct frame *frame)
{
    static struct buffer label;
    const struct output_plan *output = &labels.plan->output;
    uint32_t proc = frame->tag / 2;
    int stream = output->merge ? 0 : (int)(frame->tag % 2);
    const struct rank_label *who = proc < labels.count ? &labels.ranks[proc] : NULL;
    if (!frame->body.size)
        return;
    buffer_consume(&label, label.size);
    if (who && output->label[stream] && !(labels.plan->settings.tty && proc == 0))
        expand(&label, output->label[stream], who, stream);
    if (who && who->files[stream])
        show(who->files[stream], frame, reader_of(label.data, label.size));
    if (!output->file[stream] || output->also_show)
        show(output_queue_standard(stream), frame, reader_of(label.data, label.size));
}

void labels_show_message(const char *format, ...)
{
    struct buffer line = {0};
    char *text;
    FORMAT_INTO(text, format);
    put_message(&line, text);
    erase_progress();
    end_line(output_queue_standard(1));
    write_lines(output_queue_standard(1), reader_of(line.data, line.size), reader_of(NULL, 0));
    buffer_free(&line);
    free(text);
}

void labels_show_hang(void *context, const char *message)
{
    (void)context;
    labels_show_message("%s", message);
}

void labels_abandon(struct task *task)
{
    char *message = task_abandon(task, HANG_GAVE_UP);
    if (message)
        labels_show_message("%s", message);
    free(message);
}

void labels_show_progress(const char *text)
{
    struct output_queue *queue = output_queue_standard(1);
    erase_progress();
    pid_t foreground = *text && queue->terminal && !queue->forward ? tcgetpgrp(queue->fd) : 0;
    if (!foreground || (foreground > 0 && foreground != getpgrp()) || queue->open_line != NO_LINE ||
        queue->bytes.size > 4)
        return;
    /* A line that wrapped could not be erased. */
    struct winsize size = {0};
    ioctl(queue->fd, TIOCGWINSZ, &size);
    output_queue_write(queue, text, LESSER(strlen(text), (size.ws_col ? size.ws_col : 80U) - 1));
    labels.progress_shown = true;
}
