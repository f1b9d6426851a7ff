#include "coordinator/stage_send.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/helper.h"
#include "coordinator/driver.h"
#include "coordinator/stage_read.h"
#include "plan/stage_list.h"
#include "transport.h"

enum { MOST_UNDER_WAY = 4, LOOK_INTERVAL = 500, STUCK = 200 };

static struct {
    uint32_t node;
    struct helper helper;
    struct stream pieces;
    size_t under_way;
    uint64_t sent;
    bool active, all_read;
    char *error;
    struct timer look;
} sending;

const char *stage_send_stop(void)
{
    const char *path = helper_stuck_on(&sending.helper, STUCK);
    sending.active = false;
    timer_stop(&sending.look);
    stream_close(&sending.pieces);
    helper_stop(&sending.helper);
    return path;
}

/* Takes the error, which is NULL if every file was read. */
static void end_reading(char *error)
{
    sending.all_read = true;
    sending.error = error;
}

static void send_more(void *context, struct answers *answers)
{
    sending.under_way -= answers != NULL;
    struct frame frame;
    bool bad;
    while (sending.active && !sending.all_read && sending.under_way < MOST_UNDER_WAY &&
           !machine_ending(driver_machine())) {
        if (!frame_take(&sending.pieces.in, &frame, &bad)) {
            if (sending.pieces.ended)
                end_reading(text_copy("--stage: mpilite-helper was killed"));
            break;
        }
        if (frame.type != MSG_STAGE) {
            const char *error = get_string(&frame.body);
            end_reading(*error ? text_copy(error) : NULL);
            break;
        }
        sending.under_way++;
        sending.sent += frame.tag;
        driver_handle(&(struct event){EVENT_ORDER, sending.node, .order = MSG_STAGE, .body = frame.body,
                                      .callback = {send_more, context}});
    }
    if (!sending.active)
        return;
    stream_pause(&sending.pieces, sending.under_way == MOST_UNDER_WAY || machine_ending(driver_machine()));
    if (!sending.all_read || sending.under_way)
        return;
    stage_send_stop();
    driver_handle(&(struct event){EVENT_FILES_SENT, .text = sending.error});
    free(sending.error);
}

static void hear_pieces(void *context)
{
    send_more(context, NULL);
}

static void hear_end(void *context, int error)
{
    (void)error;
    send_more(context, NULL);
}

static void look_at_helper(void *context)
{
    uint32_t timeout = driver_records()->plan->settings.start_timeout;
    const char *path = helper_stuck_on(&sending.helper, timeout);
    if (!path) {
        timer_start(&sending.look, LOOK_INTERVAL, look_at_helper, context);
        return;
    }
    end_reading(text_format("--stage: still reading %s after %g s; " HELPER_CURE ", or raise --start-timeout",
                            path, timeout / 1000.0));
    send_more(context, NULL);
}

void stage_send_start(uint32_t node)
{
    sending.node = node;
    sending.active = true;
    sending.all_read = false;
    sending.sent = 0;
    sending.pieces = (struct stream){.on_input = hear_pieces, .on_end = hear_end};
    if (helper_start(&sending.helper, &(struct helper_task){.run = stage_read_main})) {
        stream_open(&sending.pieces, sending.helper.fd, sending.helper.fd);
        timer_start(&sending.look, LOOK_INTERVAL, look_at_helper, NULL);
    } else {
        end_reading(text_format("--stage: cannot start a process: %s", strerror(errno)));
        send_more(NULL, NULL);
    }
}

void stage_send_put_progress(struct buffer *line)
{
    if (sending.active)
        put_format(line, "staging: %.0f/%.0f MiB", (double)sending.sent / (1 << 20),
                   (double)stage_list()->bytes / (1 << 20));
}
