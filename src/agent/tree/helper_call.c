#include "agent/tree/helper_call.h"

enum { NOTICEABLE = 200 };

static struct helper_call *running;

static void stop(struct helper_call *call)
{
    struct helper_call **link = &running;
    while (*link != call)
        link = &(*link)->next;
    *link = call->next;
    stream_close(&call->stream);
    helper_stop(&call->helper);
}

static void finish(void *context, int error)
{
    (void)error;
    struct helper_call *call = context;
    struct reader answer = reader_of(call->stream.in.data, call->stream.in.size);
    stop(call);
    call->done(call->context, answer);
}

bool helper_call_start(struct helper_call *call, const struct helper_task *task,
                       void (*done)(void *, struct reader))
{
    if (!helper_start(&call->helper, task))
        return false;
    call->next = running;
    running = call;
    call->done = done;
    call->context = task->context;
    call->stream = (struct stream){.on_end = finish, .context = call};
    stream_open(&call->stream, call->helper.fd, call->helper.fd);
    return true;
}

void helper_calls_cancel(void)
{
    while (running)
        stop(running);
}

void helper_call_poll(struct helper_call *call)
{
    while (stream_read(&call->stream))
        continue;
}

const char *helper_call_stuck_on(const struct helper_call *call)
{
    return helper_stuck_on(&call->helper, NOTICEABLE);
}
