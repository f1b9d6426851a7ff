/* One task for a helper, whose answer is all that it writes before it exits or runs another program. */
#ifndef AGENT_TREE_HELPER_CALL_H
#define AGENT_TREE_HELPER_CALL_H

#include "base/helper.h"
#include "base/stream.h"

/* A zeroed call is idle. */
struct helper_call {
    struct helper helper;
    struct stream stream;
    void (*done)(void *context, struct reader answer);
    void *context;
    struct helper_call *next;
};

/* False with errno. `done` gets the task's context. Clear `helper.pid` if the process is to outlive the call.
 */
bool helper_call_start(struct helper_call *call, const struct helper_task *task,
                       void (*done)(void *context, struct reader answer));
/* Kills every helper that has yet to answer. */
void helper_calls_cancel(void);
/* Calls `done` now if the answer is complete. */
void helper_call_poll(struct helper_call *call);
/* The path that it has been waiting for, or NULL. */
const char *helper_call_stuck_on(const struct helper_call *call);

#endif
