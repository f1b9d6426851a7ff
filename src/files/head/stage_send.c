/* Sends the files of --stage and --ship. A helper reads them, and is told which nodes want which. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/helper.h"
#include "common/pace.h"
#include "files/head/internal.h"
#include "files/head/stage_read.h"
#include "transport.h"

enum { LOOK_INTERVAL = 500, STUCK = 200 };

static struct {
    uint32_t node;
    struct helper helper;
    struct stream pieces;
    struct pace pace;
    uint32_t done, total; /* KiB */
    bool active, all_read, owes_answers;
    char *error;
    struct timer look;
} sending;

static void stop(void)
{
    sending.active = false;
    timer_stop(&sending.look);
    stream_close(&sending.pieces);
    helper_stop(&sending.helper);
}

void files_stop_sending(void)
{
    const char *path = helper_stuck_on(&sending.helper, STUCK);
    char *text = path ? text_format("gave up waiting for %s; " HELPER_CURE, path) : NULL;
    stop();
    if (text)
        files_head.hooks->say(text);
    free(text);
}

/* Takes the error, which is NULL if every file was read. */
static void end_reading(char *error)
{
    sending.all_read = true;
    sending.error = error;
}

static void tell_helper(enum message type, uint32_t node, uint32_t tag)
{
    struct buffer frame = {0};
    put_frame(&frame, &(struct frame){type, node, tag, reader_of(NULL, 0)});
    stream_write(&sending.pieces, reader_of(frame.data, frame.size), reader_of(NULL, 0));
    buffer_free(&frame);
}

static bool may_send(void)
{
    return pace_allows(&sending.pace);
}

static void send_more(void)
{
    struct frame frame;
    bool bad;
    while (sending.active && !sending.all_read && may_send()) {
        if (!frame_take(&sending.pieces.in, &frame, &bad)) {
            if (sending.pieces.ended)
                end_reading(text_copy("--stage: mpilite-helper was killed"));
            break;
        }
        if (frame.type == MSG_ACK) {
            sending.owes_answers = true;
        } else if (frame.type == MSG_STAGE) {
            sending.done = frame.tag;
            sending.total = frame.node;
            pace_sent(&sending.pace, frame.body.size, loop_now());
            files_head.hooks->send_piece(sending.node, frame.body);
        } else {
            const char *error = get_string(&frame.body);
            end_reading(*error ? text_copy(error) : NULL);
        }
    }
    if (!sending.active)
        return;
    stream_pause(&sending.pieces, !may_send());
    if (sending.pace.pieces.size)
        return;
    if (sending.owes_answers)
        tell_helper(MSG_ACK, 0, 0);
    sending.owes_answers = false;
    if (!sending.all_read)
        return;
    stop();
    files_head.hooks->sent(sending.error);
    free(sending.error);
}

void files_wanted(uint32_t node, uint32_t offer)
{
    if (sending.active)
        tell_helper(MSG_ROW, node, offer);
}

void files_piece_written(void)
{
    pace_acknowledged(&sending.pace, loop_now());
    send_more();
}

static void hear_pieces(void *context)
{
    (void)context;
    send_more();
}

static void hear_end(void *context, int error)
{
    (void)error;
    (void)context;
    send_more();
}

static void look_at_helper(void *context)
{
    uint32_t timeout = files_head.plan->settings.start_timeout;
    const char *path = helper_stuck_on(&sending.helper, timeout);
    if (!path) {
        timer_start(&sending.look, LOOK_INTERVAL, look_at_helper, context);
        return;
    }
    end_reading(text_format("--stage: still reading %s after %g s; " HELPER_CURE ", or raise --start-timeout",
                            path, timeout / 1000.0));
    (void)context;
    send_more();
}

void files_send(uint32_t node)
{
    sending.node = node;
    sending.active = true;
    sending.all_read = false;
    sending.done = sending.total = 0;
    pace_reset(&sending.pace);
    sending.pieces = (struct stream){.on_input = hear_pieces, .on_end = hear_end};
    if (helper_start(&sending.helper,
                     &(struct helper_task){stage_read_main, .context = (void *)&files_head.plan->settings})) {
        stream_open(&sending.pieces, sending.helper.fd, sending.helper.fd);
        timer_start(&sending.look, LOOK_INTERVAL, look_at_helper, NULL);
    } else {
        end_reading(text_format("--stage: cannot start a process: %s", strerror(errno)));
        send_more();
    }
}

void stage_send_put_progress(struct buffer *line)
{
    uint32_t under_way = (uint32_t)((sending.pace.sent - sending.pace.delivered) >> 10);
    uint32_t arrived = sending.done - LESSER(under_way, sending.done);
    if (sending.active)
        put_format(line, "staging: %.0f/%.0f MiB", arrived / 1024.0, sending.total / 1024.0);
}
