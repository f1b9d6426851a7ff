#include "front/labels.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "front/output_queue.h"

struct speaker {
    uint32_t world, rank, size, node;
    char *host;
    struct sink *files[2];
};

static struct {
    const struct plan *plan;
    uint64_t began;
    struct speaker *speakers; /* by proc */
    size_t count;
    bool progress_shown;
} display;

void display_start(const struct plan *plan, uint64_t began)
{
    display.plan = plan;
    display.began = began;
}

static void put_date(struct buffer *out)
{
    char text[40];
    time_t now = time(NULL);
    struct tm local;
    put_raw(out, text, strftime(text, sizeof text, "%a %b %e %H:%M:%S %Y", localtime_r(&now, &local)));
}

static void expand(struct buffer *out, const char *pattern, const struct speaker *speaker, int stream)
{
    for (const char *at = pattern; *at; at++) {
        switch (*at == '%' && at[1] ? *++at : 0) {
        case 'r':
            put_format(out, "%u", speaker->rank);
            break;
        case 'R':
            put_format(out, "%0*u", snprintf(NULL, 0, "%u", speaker->size), speaker->rank);
            break;
        case 'h':
            put_text(out, speaker->host);
            break;
        case 'p':
            put_format(out, "%u", speaker->node);
            break;
        case 'g':
            put_format(out, "%u", speaker->world);
            break;
        case 't':
            put_format(out, "%llu",
                       (unsigned long long)(GREATER(wall_clock(), display.began) - display.began) / 1000);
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

bool display_introduce(struct frame *frame)
{
    const struct output_plan *output = &display.plan->output;
    while (display.count <= frame->tag)
        (void)APPEND(display.speakers, display.count);
    struct speaker *speaker = &display.speakers[frame->tag];
    speaker->world = get_u32(&frame->body);
    speaker->rank = get_u32(&frame->body);
    speaker->size = get_u32(&frame->body);
    speaker->node = get_u32(&frame->body);
    free(speaker->host);
    speaker->host = text_copy(get_string(&frame->body));
    bool opened = true;
    for (int stream = 0; stream < (output->merge ? 1 : 2) && opened; stream++) {
        if (!output->file[stream])
            continue;
        struct buffer path = {0};
        expand(&path, output->file[stream], speaker, stream);
        opened = (speaker->files[stream] = sink_file(buffer_text(&path), output->make_directories));
        if (!opened)
            display_message("cannot write %s: %s", path.data, strerror(errno));
        buffer_free(&path);
    }
    return opened;
}

static void erase_progress(void)
{
    if (display.progress_shown)
        sink_write(sink_standard(1), "\r\033[K", 4);
    display.progress_shown = false;
}

/* With --tty the terminal is raw, and only rank 0 has a terminal of its own to add these. */
static bool needs_returns(const struct sink *sink)
{
    return sink->terminal && display.plan->settings.tty;
}

static void write_lines(struct sink *sink, struct reader text, struct reader label)
{
    static struct buffer lines;
    for (bool at_start = sink->open_line == NO_LINE; text.size; at_start = true) {
        const char *end = memchr(text.data, '\n', text.size);
        struct reader line = get_raw(&text, end ? (size_t)(end + 1 - text.data) : text.size);
        put_raw(&lines, label.data, at_start ? label.size : 0);
        put_raw(&lines, line.data, line.size);
        if (end && needs_returns(sink))
            put_u8(&lines, '\r');
        if (lines.size > (64 << 10) || !text.size) {
            sink_write(sink, lines.data, lines.size);
            buffer_consume(&lines, lines.size);
        }
    }
}

static void end_line(struct sink *sink)
{
    if (sink->open_line != NO_LINE)
        write_lines(sink, reader_of("\n", 1), reader_of(NULL, 0));
    sink->open_line = NO_LINE;
}

static void show(struct sink *sink, const struct frame *frame, struct reader label)
{
    if (sink->terminal)
        erase_progress();
    /* Another's unfinished line is ended first. Unlabelled, a rank's two streams mix as they would alone. */
    if (label.size ? sink->open_line != frame->tag : sink->open_line / 2 != frame->tag / 2)
        end_line(sink);
    if (label.size || (frame->tag && needs_returns(sink)))
        write_lines(sink, frame->body, label);
    else
        sink_write(sink, frame->body.data, frame->body.size);
    sink->open_line = frame->body.data[frame->body.size - 1] == '\n' ? NO_LINE : (int64_t)frame->tag;
}

void display_output(const struct frame *frame)
{
    static struct buffer label;
    const struct output_plan *output = &display.plan->output;
    uint32_t proc = frame->tag / 2;
    int stream = output->merge ? 0 : (int)(frame->tag % 2);
    const struct speaker *speaker = proc < display.count ? &display.speakers[proc] : NULL;
    if (!frame->body.size)
        return;
    buffer_consume(&label, label.size);
    if (speaker && output->label[stream] && !(display.plan->settings.tty && proc == 0))
        expand(&label, output->label[stream], speaker, stream);
    if (speaker && speaker->files[stream])
        show(speaker->files[stream], frame, reader_of(label.data, label.size));
    if (!output->file[stream] || output->also_show)
        show(sink_standard(stream), frame, reader_of(label.data, label.size));
}

void display_message(const char *format, ...)
{
    struct buffer line = {0};
    char *text;
    FORMAT_INTO(text, format);
    put_message(&line, text);
    erase_progress();
    end_line(sink_standard(1));
    write_lines(sink_standard(1), reader_of(line.data, line.size), reader_of(NULL, 0));
    buffer_free(&line);
    free(text);
}

void display_progress(const char *text)
{
    struct sink *sink = sink_standard(1);
    erase_progress();
    pid_t foreground = *text && sink->terminal ? tcgetpgrp(sink->fd) : 0;
    if (!foreground || (foreground > 0 && foreground != getpgrp()) || sink->open_line != NO_LINE ||
        sink->queue.size > 4)
        return;
    /* A line that wrapped could not be erased. */
    struct winsize size = {0};
    ioctl(sink->fd, TIOCGWINSZ, &size);
    sink_write(sink, text, LESSER(strlen(text), (size.ws_col ? size.ws_col : 80U) - 1));
    display.progress_shown = true;
}
