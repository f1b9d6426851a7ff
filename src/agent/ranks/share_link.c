#include "agent/ranks/share_link.h"

#include <errno.h>
#include <string.h>

#include "agent/core/self.h"
#include "common/task.h"
#include "files/node.h"

/* Milliseconds after SIGKILL is due. A head that answers has let the ranks go by then. */
enum { AFTER_KILL = 500 };

static struct {
    struct server {
        struct task task;
        enum share_mount mount;
        int fuse;
    } servers[MOUNT_COUNT];
    bool stopped;
    struct timer deadline;
} share;

static void serve(void *context)
{
    const struct server *server = context;
    share_serve(agent_self()->job, server->mount, server->fuse);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    frame->node = agent_self()->node;
    agent_self()->up(frame);
}

/* The node may stay linked, and nobody is left to release what its ranks had locked. */
static void report_end(const struct server *server)
{
    struct buffer body = {0};
    put_u8(&body, (uint8_t)server->mount);
    agent_report(MSG_SHARE, 0, &body);
}

static void hear_end(void *context, const struct task_end *end)
{
    report_end(context);
    if (end->message)
        agent_fault(PHASE_RUNNING, "its server of --share has ended: %s", end->message);
}

void share_link_start(uint32_t mount, int fuse)
{
    struct server *server = &share.servers[mount % MOUNT_COUNT];
    *server = (struct server){.mount = mount, .fuse = fuse};
    if (!share.stopped &&
        !task_start(&server->task, &(struct task_plan){serve, hear, hear_end, .context = server,
                                                       .helper = {.keep = &fuse, .keep_count = 1},
                                                       .patience = agent_self()->job->settings.start_timeout,
                                                       .may_idle = true, .hang = HANG_ON_NODE}))
        agent_fault(PHASE_RANKS, "cannot start a process: %s", strerror(errno));
    file_close(&fuse);
}

void share_link_reply(struct frame *frame)
{
    uint8_t mount = get_u8(&frame->body);
    if (mount < MOUNT_COUNT)
        task_give(&share.servers[mount].task, frame);
}

void share_link_stop(void)
{
    share.stopped = true;
    timer_stop(&share.deadline);
    for (struct server *server = share.servers; server < share.servers + MOUNT_COUNT; server++)
        if (server->task.running) {
            task_stop(&server->task);
            report_end(server);
        }
}

static void stop(void *context)
{
    (void)context;
    share_link_stop();
}

void share_link_end(struct end_order order)
{
    if (order.cut_off)
        share_link_stop();
    else if (order.signal == SIGKILL)
        timer_start(&share.deadline, AFTER_KILL, stop, NULL);
    else if (order.signal && !timer_running(&share.deadline))
        timer_start(&share.deadline, (uint64_t)agent_self()->job->settings.grace + AFTER_KILL, stop, NULL);
}
