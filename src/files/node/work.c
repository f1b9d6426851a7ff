#include "files/node/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "files/node/work_calls.h"
#include "files/node/work_files.h"

static struct {
    struct work_hooks hooks;
    struct call *first, **last; /* those that the head has yet to answer */
    struct call *waiting;       /* for locks */
    struct buffer reply;
    /* What the pieces of one read or write have given so far. They are answered one after another. */
    struct {
        struct buffer data;
        uint64_t size;
        uint32_t error;
        bool fell_short;
    } joined;
} work;

static void send_to_head(struct call *call)
{
    call->next = NULL;
    *work.last = call;
    work.last = &call->next;
    work.hooks.to_head(&call->request);
    call->request.data = reader_of(NULL, 0);
}

static void call_free(struct call *call)
{
    free(call->path);
    free(call->other);
    free(call);
}

static void refuse(uint64_t unique, int error)
{
    fuse_begin(&work.reply, unique, error);
    work.hooks.to_kernel(fuse_finish(&work.reply));
}

void work_start(const struct work_hooks *hooks)
{
    work.hooks = *hooks;
    work.last = &work.first;
}

/* Only a wait for a lock gives way to a signal. Any other call is answered as soon as the head has. */
static void interrupt(uint64_t unique)
{
    for (struct call *call = work.first; call; call = call->next)
        call->interrupted |= call->unique == unique;
    for (struct call **at = &work.waiting; *at; at = &(*at)->next)
        if ((*at)->unique == unique) {
            struct call *call = *at;
            *at = call->next;
            refuse(unique, EINTR);
            call_free(call);
            return;
        }
}

static void forget_many(struct reader rest)
{
    for (uint64_t pair[2]; rest.size >= sizeof pair; work_file_forget(pair[0], pair[1]))
        memcpy(pair, get_raw(&rest, sizeof pair).data, sizeof pair);
}

/* Returns whether the request is one that does not concern the head. */
static bool answer_alone(const struct fuse_request *in)
{
    fuse_begin(&work.reply, in->unique, 0);
    switch (in->opcode) {
    case FUSE_FORGET:
        work_file_forget(in->node, in->in.number);
        return true;
    case FUSE_BATCH_FORGET:
        forget_many(in->rest);
        return true;
    case FUSE_INTERRUPT:
        interrupt(in->in.number);
        return true;
    case FUSE_INIT:
        fuse_put_init(&work.reply, in,
                      FUSE_POSIX_LOCKS | FUSE_FLOCK_LOCKS | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES |
                          FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES);
        break;
    default:
        if (in->opcode != FUSE_GETATTR || in->node != FUSE_ROOT)
            return false;
        fuse_put_attributes(&work.reply, (struct fuse_file){FUSE_ROOT, {.mode = S_IFDIR | 0700, 2}, true});
    }
    work.hooks.to_kernel(fuse_finish(&work.reply));
    return true;
}

/* The pieces of a large read or write are under way together. An append must land in one piece. */
static void send_in_pieces(struct call *call)
{
    struct share_request *request = &call->request;
    bool reads = request->op == SHARE_READ,
         writes = request->op == SHARE_WRITE && !(request->flags & O_APPEND);
    size_t left = reads ? (size_t)request->size : writes ? request->data.size : 0;
    for (; left > SHARE_CHUNK; left -= SHARE_CHUNK) {
        struct call *piece = mem_new(1, sizeof *piece);
        *piece = (struct call){.part = PIECE, .size = SHARE_CHUNK, .request = *request};
        piece->request.size = reads ? SHARE_CHUNK : 0;
        piece->request.data = get_raw(&request->data, writes ? SHARE_CHUNK : 0);
        request->offset += SHARE_CHUNK;
        request->size -= piece->request.size;
        call->part = LAST_PIECE;
        send_to_head(piece);
    }
    call->size = left;
    send_to_head(call);
}

/* As on one machine, a call that fails midway gives the bytes before that, and the next one the error. */
static struct share_reply join_piece(const struct call *call, const struct share_reply *reply)
{
    uint64_t size = reply->error ? 0 : call->request.op == SHARE_READ ? reply->data.size : reply->value;
    if (!work.joined.fell_short) {
        put_raw(&work.joined.data, reply->data.data, reply->data.size);
        work.joined.error = work.joined.size ? 0 : reply->error;
        work.joined.size += size;
        work.joined.fell_short = size < call->size;
    }
    struct share_reply joined = {work.joined.error, .value = work.joined.size,
                                 .data = reader_of(work.joined.data.data, work.joined.data.size)};
    if (call->part == LAST_PIECE) {
        work.joined.data.size = work.joined.size = 0;
        work.joined.fell_short = false;
    }
    return joined;
}

void work_hear_kernel(struct reader request)
{
    struct fuse_request in;
    if (!fuse_parse(request, &in) || answer_alone(&in))
        return;
    struct call *call = mem_new(1, sizeof *call);
    *call = (struct call){.opcode = in.opcode, in.unique, in.node, in.caller};
    int error = work_call_ask(call, &in);
    if (error == TO_HEAD) {
        send_in_pieces(call);
    } else {
        refuse(in.unique, error);
        call_free(call);
    }
}

void work_hear_head(const struct share_reply *reply)
{
    enum { LAST_ERRNO = 511 };
    struct call *call = work.first;
    if (!call)
        return;
    if (!(work.first = call->next))
        work.last = &work.first;
    struct share_reply joined = call->part == WHOLE ? *reply : join_piece(call, reply);
    reply = &joined;
    /* After ENOSYS the kernel would take every such call for done, without asking. */
    int error = reply->error == ENOSYS ? EOPNOTSUPP : reply->error > LAST_ERRNO ? EIO : (int)reply->error;
    bool must_wait = call->opcode == FUSE_SETLKW && (error == EAGAIN || error == EACCES);
    if (must_wait && !call->interrupted) {
        struct call **end = &work.waiting;
        while (*end)
            end = &(*end)->next;
        call->next = NULL;
        *end = call;
        return;
    }
    fuse_begin(&work.reply, call->unique, 0);
    error = must_wait ? EINTR : error ? error : work_call_tell(call, reply, &work.reply);
    if (call->opcode && error)
        refuse(call->unique, error);
    else if (call->opcode)
        work.hooks.to_kernel(fuse_finish(&work.reply));
    call_free(call);
}

bool work_waits_for_locks(void)
{
    return work.waiting;
}

void work_retry_locks(void)
{
    for (struct call *call; (call = work.waiting);) {
        work.waiting = call->next;
        send_to_head(call);
    }
}

bool work_waits_for_head(void)
{
    return work.first;
}

void work_release(bool (*is_dying)(pid_t))
{
    for (struct call *call = work.first; call; call = call->next)
        if (call->opcode && call->caller && is_dying(call->caller)) {
            refuse(call->unique, EINTR);
            call->opcode = 0;
        }
}
