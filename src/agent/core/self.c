#include "agent/core/self.h"

#include <stdlib.h>

#include "base/signals.h"

static struct agent self;
static void (*review)(void *);

void agent_self_set(const struct agent *agent, void (*check_done)(void *))
{
    self = *agent;
    review = check_done;
}

const struct agent *agent_self(void)
{
    return &self;
}

void agent_report(enum message type, uint32_t tag, struct buffer *body)
{
    struct buffer none = {0};
    body = body ? body : &none;
    self.up(&(struct frame){type, self.node, tag, reader_of(body->data, body->size)});
    buffer_free(body);
}

void agent_row(uint32_t tag, uint32_t proc, struct strings *cells)
{
    struct buffer body = {0};
    put_u32(&body, proc);
    put_strings(&body, cells);
    strings_free(cells);
    agent_report(MSG_ROW, tag, &body);
}

void agent_note(enum note level, const char *format, ...)
{
    if (level == NOTE_VERBOSE && !self.job->settings.verbose)
        return;
    struct buffer body = {0};
    char *text;
    FORMAT_INTO(text, format);
    put_string(&body, text);
    free(text);
    agent_report(MSG_NOTE, level, &body);
}

void agent_fault(enum phase phase, const char *format, ...)
{
    struct buffer body = {0};
    char *text;
    FORMAT_INTO(text, format);
    put_loss(&body, &(struct loss){LOSS_FAULT, phase, 1, 0, text, DETAIL_NONE});
    free(text);
    agent_report(MSG_LOST, 0, &body);
    agent_stay_awake();
}

void agent_stay_awake(void)
{
    static bool armed;
    armed = armed || signal_every(SIGCONT, job_beat(self.job));
}

void agent_review(void)
{
    static struct timer soon;
    timer_start(&soon, 0, review, NULL);
}
