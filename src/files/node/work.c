#include "files/node/work.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/linux.h"
#include "files/node/fuse.h"
#include "files/node/work_files.h"

/* A request of the kernel that has yet to be answered. */
struct call {
    struct call *next;
    uint32_t opcode; /* 0 if the kernel waits for nothing */
    uint64_t unique, node;
    pid_t caller;
    uint32_t room; /* for the names of a directory */
    bool interrupted;
    enum { WHOLE, PIECE, LAST_PIECE } part;
    size_t size;        /* of a piece */
    char *path, *other; /* which the request borrows */
    struct share_request request;
};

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

/* Each asker fills in the call's request. It returns TO_HEAD, or else answers at once with an errno or 0. */
enum { TO_HEAD = -1 };
typedef int asker(struct call *call, const struct fuse_request *in, struct work_file *file);
/* Each teller adds the parts of the kernel's reply, and returns an errno or 0. */
typedef int teller(const struct call *call, const struct share_reply *reply);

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

/* The mount's root stands for no file of the head. */
static struct share_anchor anchor_of(const struct work_file *file, bool as_parent)
{
    return (struct share_anchor){!*file->path ? ANCHOR_NONE
                                 : as_parent  ? ANCHOR_PARENT
                                              : ANCHOR_SELF,
                                 file->device, file->inode};
}

/* Sets the call's path: that of a name in the directory, or with NULL the file's own. */
static void set_path(struct call *call, const struct work_file *file, const char *name)
{
    call->path = name ? work_file_path(file, name) : text_copy(file->path);
    call->request.anchor = anchor_of(file, name);
}

/* An open file is asked for by a handle, since its name may be gone. */
static int ask_by_file(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    (void)in;
    set_path(call, file, NULL);
    call->request.handle = file->handle_count ? file->handles[0] : 0;
    return TO_HEAD;
}

static int ask_by_name(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    set_path(call, file, in->name);
    call->request.mode =
        in->opcode == FUSE_SYMLINK ? S_IFLNK : in->in.make.mode | (in->opcode == FUSE_MKDIR ? S_IFDIR : 0);
    call->request.flags = in->opcode == FUSE_RMDIR;
    call->other = in->opcode == FUSE_SYMLINK ? text_copy(in->second_name) : NULL;
    return TO_HEAD;
}

static struct share_time time_to_set(const struct fuse_request *in, int index, uint32_t given, uint32_t now)
{
    uint32_t valid = in->in.set.valid;
    return (struct share_time){(int64_t)in->in.set.seconds[index], valid & now ? UTIME_NOW
                                                                   : valid & given
                                                                       ? in->in.set.nanoseconds[index]
                                                                       : UTIME_OMIT};
}

static int ask_to_set(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    uint32_t valid = in->in.set.valid;
    if ((valid & FATTR_UID && in->in.set.uid != geteuid()) ||
        (valid & FATTR_GID && in->in.set.gid != getegid()))
        return EPERM;
    ask_by_file(call, in, file);
    struct share_request *request = &call->request;
    request->handle = valid & FATTR_FH ? in->in.set.handle : request->handle;
    request->flags = (valid & FATTR_MODE ? SET_MODE : 0) | (valid & FATTR_SIZE ? SET_SIZE : 0) |
                     (valid & (FATTR_ATIME | FATTR_MTIME) ? SET_TIMES : 0);
    request->mode = in->in.set.mode;
    request->size = in->in.set.size;
    request->times[0] = time_to_set(in, 0, FATTR_ATIME, FATTR_ATIME_NOW);
    request->times[1] = time_to_set(in, 1, FATTR_MTIME, FATTR_MTIME_NOW);
    return TO_HEAD;
}

/* Each rank's start asks whether it may enter its directory. If it may not, its first look-up there fails. */
static int ask_for_access(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    call->request.mode = in->in.make.mode;
    bool is_top = !strchr(file->path, '/');
    return is_top && in->in.make.mode == X_OK ? 0 : ask_by_file(call, in, file);
}

static int ask_to_link(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    const struct work_file *old = work_file_at(in->in.number);
    if (!old)
        return ESTALE;
    set_path(call, file, in->name);
    call->other = text_copy(old->path);
    call->request.other_anchor = anchor_of(old, false);
    return TO_HEAD;
}

static int ask_to_rename(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    const struct work_file *directory = work_file_at(in->in.rename.directory);
    if (!directory || in->in.rename.flags & ~(uint32_t)RENAME_NOREPLACE)
        return directory ? EINVAL : ESTALE;
    set_path(call, file, in->name);
    call->other = work_file_path(directory, in->second_name);
    call->request.other_anchor = anchor_of(directory, true);
    call->request.flags = in->in.rename.flags;
    return TO_HEAD;
}

static int ask_to_open(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    bool creates = in->opcode == FUSE_CREATE;
    set_path(call, file, creates ? in->name : NULL);
    call->request.flags = in->in.open.flags | (creates ? O_CREAT : 0);
    call->request.mode = creates ? in->in.open.mode : 0;
    return TO_HEAD;
}

static int ask_to_transfer(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    enum { USUAL_NAME = 40 }; /* bytes that the kernel takes for one */
    (void)file;
    struct share_request *request = &call->request;
    request->handle = in->in.io.handle;
    request->offset = in->in.io.offset;
    request->size = in->opcode == FUSE_READ      ? in->in.io.size
                    : in->opcode == FUSE_READDIR ? in->in.io.size / USUAL_NAME + 1
                                                 : 0;
    request->flags = in->in.io.flags;
    request->data = in->rest;
    call->room = in->in.io.size;
    return TO_HEAD;
}

static int ask_to_allocate(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    (void)file;
    call->request = (struct share_request){SHARE_ALLOCATE, .handle = in->in.allocate.handle,
                                           .offset = in->in.allocate.offset, .size = in->in.allocate.size,
                                           .mode = in->in.allocate.mode};
    return TO_HEAD;
}

static int ask_by_handle(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    call->request.handle = in->in.flush.handle;
    call->request.owner = in->in.flush.owner;
    if (call->request.op == SHARE_CLOSE)
        work_file_closed(file, in->in.flush.handle);
    /* Every write has landed already, so most closes need not wait for the head. */
    return in->opcode == FUSE_FLUSH && !file->locked && !file->close_can_fail ? 0 : TO_HEAD;
}

static int ask_for_lock(struct call *call, const struct fuse_request *in, struct work_file *file)
{
    struct fuse_lock lock = in->in.lock.lock;
    bool whole_file = in->in.lock.flags & FUSE_LK_FLOCK;
    file->locked |= !whole_file;
    call->request = (struct share_request){whole_file ? SHARE_FLOCK : call->request.op,
                                           .handle = in->in.lock.handle,
                                           .owner = in->in.lock.owner,
                                           .offset = lock.start,
                                           .size = lock.end >= INT64_MAX ? 0 : lock.end - lock.start + 1,
                                           .mode = lock.type};
    return TO_HEAD;
}

static int tell_entry(const struct call *call, const struct share_reply *reply)
{
    fuse_put_entry(&work.reply,
                   (struct fuse_file){work_file_found(call->path, &reply->status), reply->status, false});
    return 0;
}

/* The head may have given the inode to a file of another type. Told of that, the kernel would give EIO from
 * then on. */
static int tell_attributes(const struct call *call, const struct share_reply *reply)
{
    const struct work_file *file = work_file_at(call->node);
    fuse_put_attributes(&work.reply, (struct fuse_file){call->node, reply->status, false});
    return file && file->type == (reply->status.mode & S_IFMT) ? 0 : ESTALE;
}

static int tell_data(const struct call *call, const struct share_reply *reply)
{
    (void)call;
    put_raw(&work.reply, reply->data.data, reply->data.size);
    return 0;
}

static int note_removal(const struct call *call, const struct share_reply *reply)
{
    (void)call;
    work_file_removed(&reply->status);
    return 0;
}

static int note_rename(const struct call *call, const struct share_reply *reply)
{
    work_file_moved(&reply->status, call->other);
    return 0;
}

static int tell_opened(const struct call *call, const struct share_reply *reply)
{
    uint64_t number = call->node;
    if (call->opcode == FUSE_CREATE) {
        number = work_file_found(call->path, &reply->status);
        fuse_put_entry(&work.reply, (struct fuse_file){number, reply->status, false});
    }
    struct work_file *file = work_file_at(number);
    if (!file)
        return ESTALE;
    *APPEND(file->handles, file->handle_count) = reply->value;
    file->close_can_fail = reply->flags;
    fuse_put_opened(&work.reply, reply->value, call->opcode == FUSE_OPENDIR ? 0 : FOPEN_DIRECT_IO);
    return 0;
}

static int tell_names(const struct call *call, const struct share_reply *reply)
{
    for (struct reader names = reply->data; names.size;) {
        uint64_t inode = get_u64(&names), next = get_u64(&names);
        uint8_t type = get_u8(&names);
        const char *name = get_string(&names);
        if (names.bad || !fuse_put_name(&work.reply, call->room, inode, next, type, name))
            break;
    }
    return 0;
}

static int tell_written(const struct call *call, const struct share_reply *reply)
{
    (void)call;
    uint32_t written[] = {(uint32_t)reply->value, 0};
    put_raw(&work.reply, written, sizeof written);
    return 0;
}

static int tell_statfs(const struct call *call, const struct share_reply *reply)
{
    (void)call;
    fuse_put_statfs(&work.reply, reply->data);
    return 0;
}

static int tell_lock(const struct call *call, const struct share_reply *reply)
{
    (void)call;
    uint64_t size = reply->status.size;
    put_raw(&work.reply,
            &(struct fuse_lock){reply->value, size ? reply->value + size - 1 : INT64_MAX, reply->flags, 0},
            sizeof(struct fuse_lock));
    return 0;
}

/* What has no row gets ENOSYS, and the kernel then does without it. */
static const struct {
    enum share_op op;
    asker *ask;
    teller *tell;
} rows[FUSE_OPCODES] = {
    [FUSE_LOOKUP] = {SHARE_STAT, ask_by_name, tell_entry},
    [FUSE_GETATTR] = {SHARE_STAT, ask_by_file, tell_attributes},
    [FUSE_SETATTR] = {SHARE_SET, ask_to_set, tell_attributes},
    [FUSE_ACCESS] = {SHARE_ACCESS, ask_for_access, NULL},
    [FUSE_READLINK] = {SHARE_READLINK, ask_by_file, tell_data},
    [FUSE_SYMLINK] = {SHARE_MAKE, ask_by_name, tell_entry},
    [FUSE_MKNOD] = {SHARE_MAKE, ask_by_name, tell_entry},
    [FUSE_MKDIR] = {SHARE_MAKE, ask_by_name, tell_entry},
    [FUSE_LINK] = {SHARE_LINK, ask_to_link, tell_entry},
    [FUSE_UNLINK] = {SHARE_REMOVE, ask_by_name, note_removal},
    [FUSE_RMDIR] = {SHARE_REMOVE, ask_by_name, note_removal},
    [FUSE_RENAME] = {SHARE_RENAME, ask_to_rename, note_rename},
    [FUSE_RENAME2] = {SHARE_RENAME, ask_to_rename, note_rename},
    [FUSE_OPEN] = {SHARE_OPEN, ask_to_open, tell_opened},
    [FUSE_CREATE] = {SHARE_OPEN, ask_to_open, tell_opened},
    [FUSE_OPENDIR] = {SHARE_OPEN_DIRECTORY, ask_to_open, tell_opened},
    [FUSE_READ] = {SHARE_READ, ask_to_transfer, tell_data},
    [FUSE_READDIR] = {SHARE_READ_DIRECTORY, ask_to_transfer, tell_names},
    [FUSE_WRITE] = {SHARE_WRITE, ask_to_transfer, tell_written},
    [FUSE_FALLOCATE] = {SHARE_ALLOCATE, ask_to_allocate, NULL},
    [FUSE_FSYNC] = {SHARE_SYNC, ask_by_handle, NULL},
    [FUSE_FSYNCDIR] = {SHARE_SYNC, ask_by_handle, NULL},
    [FUSE_FLUSH] = {SHARE_FLUSH, ask_by_handle, NULL},
    [FUSE_RELEASE] = {SHARE_CLOSE, ask_by_handle, NULL},
    [FUSE_RELEASEDIR] = {SHARE_CLOSE, ask_by_handle, NULL},
    [FUSE_GETLK] = {SHARE_TEST_LOCK, ask_for_lock, tell_lock},
    [FUSE_SETLK] = {SHARE_LOCK, ask_for_lock, NULL},
    [FUSE_SETLKW] = {SHARE_LOCK, ask_for_lock, NULL},
    [FUSE_STATFS] = {SHARE_STATFS, ask_by_file, tell_statfs},
};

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
    struct work_file *file = work_file_at(in.node);
    if (in.opcode >= FUSE_OPCODES || !rows[in.opcode].ask || !file) {
        refuse(in.unique, in.opcode >= FUSE_OPCODES || !rows[in.opcode].ask ? ENOSYS : ESTALE);
        return;
    }
    struct call *call = mem_new(1, sizeof *call);
    *call =
        (struct call){.opcode = in.opcode, in.unique, in.node, in.caller, .request.op = rows[in.opcode].op};
    int error = rows[in.opcode].ask(call, &in, file);
    call->request.path = call->path;
    call->request.other = call->other;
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
    error = must_wait                           ? EINTR
            : error || !rows[call->opcode].tell ? error
                                                : rows[call->opcode].tell(call, reply);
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
