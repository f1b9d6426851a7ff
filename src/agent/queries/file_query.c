#include "agent/queries/file_query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/core/self.h"
#include "base/file.h"
#include "base/helper.h"

enum { WATCH_STEP = 250 };

static struct {
    void (*run)(void), (*done)(const char *stuck_on);
    struct helper helper;
    struct stream stream;
    struct timer watch;
    uint32_t stuck_for;
    bool complete;
    int to_agent; /* in the helper */
} query;

static void send_to_agent(const struct frame *frame)
{
    struct buffer bytes = {0};
    put_frame(&bytes, frame);
    file_write(query.to_agent, bytes.data, bytes.size);
    buffer_free(&bytes);
}

static void run_in_helper(int fd, void *context)
{
    (void)context;
    struct agent self = *agent_self();
    self.up = send_to_agent;
    agent_self_set(&self, NULL);
    query.to_agent = fd;
    query.run();
    agent_report(MSG_HELPER, 0, NULL);
}

static void stop(void)
{
    timer_stop(&query.watch);
    stream_close(&query.stream);
    helper_stop(&query.helper);
}

static void relay(void *context)
{
    (void)context;
    struct frame frame;
    for (bool bad = false; frame_take(&query.stream.in, &frame, &bad);)
        if (frame.type == MSG_HELPER)
            query.complete = true;
        else
            agent_self()->up(&frame);
}

static void finish(void *context)
{
    (void)context;
    stop();
    if (query.complete)
        query.done(NULL);
    else
        agent_fault(PHASE_AGENT, "its helper process was killed");
}

/* `done` may start the next query, which must not happen inside a callback of the stream. */
static void hear_end(void *context, int error)
{
    (void)error;
    timer_start(&query.watch, 0, finish, context);
}

static void watch(void *context)
{
    const char *path = helper_stuck_on(&query.helper, WATCH_STEP);
    query.stuck_for = path ? query.stuck_for + WATCH_STEP : 0;
    if (!path || query.stuck_for < agent_self()->job->settings.start_timeout) {
        timer_start(&query.watch, WATCH_STEP, watch, context);
        return;
    }
    char *copy = text_copy(path);
    stop();
    query.done(copy);
    free(copy);
}

void file_query_start(void (*run)(void), void (*done)(const char *))
{
    query.run = run;
    query.done = done;
    query.stuck_for = 0;
    query.complete = false;
    if (!helper_start(&query.helper, &(struct helper_task){.run = run_in_helper})) {
        agent_fault(PHASE_AGENT, "cannot start a process: %s", strerror(errno));
        return;
    }
    query.stream = (struct stream){.on_input = relay, .on_end = hear_end};
    stream_open(&query.stream, query.helper.fd, -1);
    timer_start(&query.watch, WATCH_STEP, watch, NULL);
}

void file_query_cancel(void)
{
    if (!query.helper.pid)
        return;
    const char *path = helper_stuck_on(&query.helper, WATCH_STEP);
    if (path)
        agent_note(NOTE_WARNING, "%s does not answer; it is on a file system that hangs", path);
    stop();
}
