/*
 * The head's servers of --share: a helper for each mount of each node. A node that is lost, or whose own
 * server ends, loses its helpers, and with them its locks and whatever it had yet to write.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/task.h"
#include "files/head/internal.h"
#include "files/head/share_answer.h"

enum { WARN_AFTER = 10 * 1000, IDLE = 1000 };

struct server {
    struct task task;
    uint32_t node;
    uint8_t mount;
};

static struct {
    struct server **items; /* MOUNT_COUNT for each node; NULL until that asks */
    size_t count;
} servers;

static void serve(void *context)
{
    const struct server *server = context;
    struct buffer reply = {0};
    /* The node's kernel has applied the rank's umask. */
    umask(0);
    file_raise_limit();
    share_answers_start(&files_head.attempt->job.exports, text_variable("HOME"));
    for (struct frame frame; task_receive_idling(&frame, IDLE, share_forget_files); reply.size = 0) {
        put_u8(&reply, server->mount);
        share_answer(frame.body, &reply);
        task_send(&(struct frame){MSG_HELPER, .body = reader_of(reply.data, reply.size)});
    }
}

static void pass_reply(void *context, struct frame *frame)
{
    const struct server *server = context;
    files_head.hooks->share_reply(server->node, frame->body);
}

static void fail(uint32_t node, const char *why)
{
    char *text = text_format("cannot serve files to %s: %s", files_head.hosts[node].name, why);
    files_head.hooks->share_failed(text);
    free(text);
}

static void hear_end(void *context, const struct task_end *end)
{
    const struct server *server = context;
    fail(server->node, end->message ? end->message : "its server has ended");
}

static void hear_hang(void *context, const char *message)
{
    (void)context;
    files_head.hooks->say(message);
}

static void stop(struct server *server)
{
    char *message = server ? task_abandon(&server->task, HANG_GAVE_UP) : NULL;
    if (message)
        files_head.hooks->say(message);
    free(message);
}

void files_share(const struct frame *frame)
{
    struct reader body = frame->body;
    uint8_t mount = get_u8(&body);
    if (mount >= MOUNT_COUNT || !files_head.attempt->job.exports.count ||
        !files_head.hooks->is_linked(frame->node))
        return;
    size_t index = (size_t)frame->node * MOUNT_COUNT + mount;
    while (servers.count <= index)
        (void)APPEND(servers.items, servers.count);
    struct server *server = servers.items[index];
    if (!body.size) {
        stop(server);
        return;
    }
    if (!server) {
        server = servers.items[index] = mem_new(1, sizeof *server);
        *server = (struct server){.node = frame->node, .mount = mount};
        if (!task_start(&server->task, &(struct task_plan){serve, pass_reply, hear_end, hear_hang, server,
                                                           .patience = WARN_AFTER, .may_idle = true,
                                                           .hang = HANG_STILL_WAITING}))
            fail(frame->node, strerror(errno));
    }
    task_give(&server->task, &(struct frame){MSG_HELPER, .body = body});
}

void files_stop_sharing(bool with_all)
{
    for (size_t i = 0; i < servers.count; i++)
        if (with_all || !files_head.hooks->is_linked((uint32_t)(i / MOUNT_COUNT)))
            stop(servers.items[i]);
}
