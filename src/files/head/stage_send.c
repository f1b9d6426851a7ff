/* Sends the files of --stage and --ship. A helper reads them, and is told which nodes want which. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/pace.h"
#include "common/task.h"
#include "files/head/internal.h"
#include "files/head/stage_read.h"

static struct {
    uint32_t node;
    struct task reader;
    struct pace pace;
    uint32_t done, total; /* KiB */
    bool active, owes_answers;
    char *error;
} sending;

void files_stop_sending(void)
{
    char *message = task_abandon(&sending.reader, HANG_GAVE_UP);
    sending.active = false;
    if (message)
        files_head.hooks->say(message);
    free(message);
}

/* Holds the helper back while the nodes lag, and serves whatever waited for them to catch up. */
static void advance(void)
{
    bool caught_up = !sending.pace.pieces.size, held_back = !pace_allows(&sending.pace);
    if (caught_up && sending.owes_answers) {
        sending.owes_answers = false;
        task_give(&sending.reader, &(struct frame){MSG_HELPER, .tag = READING_ANSWERED});
    }
    task_set_may_idle(&sending.reader, held_back || sending.owes_answers);
    if (caught_up && sending.active && !sending.reader.running) {
        sending.active = false;
        files_head.hooks->sent(sending.error);
    } else {
        task_pause(&sending.reader, held_back);
    }
}

void files_wanted(uint32_t node, uint32_t offer)
{
    struct buffer body = {0};
    put_u32(&body, offer);
    task_give(&sending.reader,
              &(struct frame){MSG_HELPER, node, READING_WANTED, reader_of(body.data, body.size)});
    buffer_free(&body);
}

void files_piece_written(void)
{
    pace_acknowledged(&sending.pace, loop_now());
    advance();
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    if (frame->tag == READING_PIECE) {
        sending.done = get_u32(&frame->body);
        sending.total = get_u32(&frame->body);
        pace_sent(&sending.pace, frame->body.size, loop_now());
        files_head.hooks->send_piece(sending.node, frame->body);
    } else if (frame->tag == READING_ASKS) {
        sending.owes_answers = true;
    } else if (frame->tag == READING_WARNS) {
        files_warn(text_copy(get_string(&frame->body)));
    } else {
        sending.error = text_copy(get_string(&frame->body));
    }
    advance();
}

static void hear_end(void *context, const struct task_end *end)
{
    (void)context;
    if (end->message && !sending.error)
        sending.error = text_format("%s%s", end->outcome == TASK_KILLED ? "--stage: " : "", end->message);
    advance();
}

void files_send(uint32_t node)
{
    const struct settings *settings = &files_head.plan->settings;
    sending.node = node;
    sending.active = true;
    sending.owes_answers = false;
    sending.done = sending.total = 0;
    free(sending.error);
    sending.error = NULL;
    pace_reset(&sending.pace);
    if (task_start(&sending.reader,
                   &(struct task_plan){stage_read_main, hear, hear_end, .context = &sending.node,
                                       .patience = settings->start_timeout, .hang = HANG_STAGE,
                                       .subject = "the files"}))
        return;
    sending.error = text_format("--stage: cannot start a process: %s", strerror(errno));
    advance();
}

void stage_send_put_progress(struct buffer *line)
{
    uint32_t under_way = (uint32_t)((sending.pace.sent - sending.pace.delivered) >> 10);
    uint32_t arrived = sending.done - LESSER(under_way, sending.done);
    if (sending.active)
        put_format(line, "staging: %.0f/%.0f MiB", arrived / 1024.0, sending.total / 1024.0);
}
