/* The node's server of the writable mount: joins the engine to the kernel and to the agent. */
#include "files/node/share_servers.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/proc.h"
#include "common/pace.h"
#include "common/task.h"
#include "files/node/fuse.h"
#include "files/node/work.h"

/* Milliseconds between two tries for a lock. */
enum { FIRST_RETRY = 1, LAST_RETRY = 32 };

static struct {
    int fuse;
    struct link agent;
    struct watch watch;
    struct pace pace;
    struct buffer held; /* requests for which the pace has no room yet: each a u32 weight and bytes */
    struct timer retry, silence;
    uint32_t retry_after;
} server;

static void hear_kernel(void *context, unsigned events);

static void release_the_dying(void *context)
{
    work_release(proc_is_dying);
    if (work_waits_for_head())
        timer_start(&server.silence, SHARE_SILENCE, release_the_dying, context);
}

/* A request that is left with the kernel takes no memory here, and its rank can still be killed. */
static void watch_kernel(void)
{
    watch_set(&server.watch, server.fuse, pace_allows(&server.pace) && !server.held.size ? WATCH_READ : 0,
              hear_kernel, NULL);
    if (work_waits_for_head() && !timer_running(&server.silence))
        timer_start(&server.silence, SHARE_SILENCE, release_the_dying, NULL);
}

static void hear_kernel(void *context, unsigned events)
{
    static char request[FUSE_LARGEST_REQUEST];
    (void)context, (void)events;
    ssize_t got = read(server.fuse, request, sizeof request);
    if (got < 0 && errno == ENODEV)
        loop_stop();
    if (got > 0)
        work_hear_kernel(reader_of(request, (size_t)got));
    stream_flush(&server.agent.lanes[LANE_ORDERS]);
    watch_kernel();
}

static void to_kernel(struct reader reply)
{
    file_write(server.fuse, reply.data, reply.size);
}

/* `weight` counts the bytes of the reply too. */
static void send_now(struct reader body, size_t weight)
{
    pace_sent(&server.pace, weight, loop_now());
    link_send(&server.agent, &(struct frame){MSG_SHARE, .body = body});
}

static void send_held(void)
{
    while (server.held.size && pace_allows(&server.pace)) {
        struct reader rest = reader_of(server.held.data, server.held.size);
        uint32_t weight = get_u32(&rest);
        send_now(get_bytes(&rest), weight);
        buffer_consume(&server.held, server.held.size - rest.size);
    }
}

static void to_head(const struct share_request *request)
{
    static struct buffer body;
    body.size = 0;
    put_u8(&body, MOUNT_WORK);
    put_share_request(&body, *request);
    size_t weight = body.size + (request->op == SHARE_READ ? (size_t)request->size : 0);
    if (!server.held.size && pace_allows(&server.pace)) {
        send_now(reader_of(body.data, body.size), weight);
    } else {
        put_u32(&server.held, (uint32_t)weight);
        put_bytes(&server.held, body.data, body.size);
    }
}

static void retry_locks(void *context)
{
    (void)context;
    work_retry_locks();
}

static void hear_head(void *context, struct frame *frame)
{
    (void)context;
    struct share_reply reply = get_share_reply(&frame->body);
    pace_acknowledged(&server.pace, loop_now());
    send_held();
    work_hear_head(frame->body.bad ? &(struct share_reply){.error = EIO} : &reply);
    if (!work_waits_for_locks()) {
        server.retry_after = FIRST_RETRY;
    } else if (!timer_running(&server.retry)) {
        timer_start(&server.retry, server.retry_after, retry_locks, NULL);
        server.retry_after = LESSER(2 * server.retry_after, LAST_RETRY);
    }
    watch_kernel();
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    loop_stop();
}

static void work_server_run(int fuse)
{
    server.fuse = fuse;
    server.retry_after = FIRST_RETRY;
    fcntl(fuse, F_SETFL, O_NONBLOCK);
    work_start(&(struct work_hooks){to_kernel, to_head});
    link_open(&server.agent, task_socket(), task_socket(), hear_head, hear_end, NULL);
    watch_kernel();
    loop_run();
}

void share_serve(const struct job *job, enum share_mount mount, int fuse)
{
    if (mount == MOUNT_WORK)
        work_server_run(fuse);
    else
        software_server_run(job, fuse);
}
