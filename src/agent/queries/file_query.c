#include "agent/queries/file_query.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "agent/core/self.h"

static struct {
    void (*run)(void), (*done)(const struct task_end *end);
    struct task task;
} query;

static void send_to_agent(const struct frame *frame)
{
    task_send(frame);
}

static void run_in_helper(void *context)
{
    (void)context;
    struct agent self = *agent_self();
    self.up = send_to_agent;
    agent_self_set(&self, NULL);
    query.run();
}

static void relay(void *context, struct frame *frame)
{
    (void)context;
    agent_self()->up(frame);
}

static void hear_end(void *context, const struct task_end *end)
{
    (void)context;
    if (end->outcome == TASK_KILLED)
        agent_fault(PHASE_AGENT, "its helper process was killed");
    else
        query.done(end);
}

void file_query_start(void (*run)(void), enum hang hang, void (*done)(const struct task_end *))
{
    query.run = run;
    query.done = done;
    if (!task_start(&query.task, &(struct task_plan){run_in_helper, relay, hear_end,
                                                     .patience = agent_self()->job->settings.start_timeout,
                                                     .may_idle = true, .hang = hang}))
        agent_fault(PHASE_AGENT, "cannot start a process: %s", strerror(errno));
}

void file_query_cancel(void)
{
    char *message = task_abandon(&query.task, HANG_ON_NODE);
    if (message)
        agent_note(NOTE_WARNING, "%s", message);
    free(message);
}
