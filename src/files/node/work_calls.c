#include "files/node/work_calls.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/linux.h"
#include "files/node/work_files.h"

/* These are like work_call_ask and work_call_tell, for one kind of request each. */
typedef int asker(struct call *call, const struct fuse_request *in, struct work_file *file);
typedef int teller(const struct call *call, const struct share_reply *reply, struct buffer *out);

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

static int tell_entry(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    fuse_put_entry(out,
                   (struct fuse_file){work_file_found(call->path, &reply->status), reply->status, false});
    return 0;
}

/* The head may have given the inode to a file of another type. Told of that, the kernel would give EIO from
 * then on. */
static int tell_attributes(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    const struct work_file *file = work_file_at(call->node);
    fuse_put_attributes(out, (struct fuse_file){call->node, reply->status, false});
    return file && file->type == (reply->status.mode & S_IFMT) ? 0 : ESTALE;
}

static int tell_data(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    (void)call;
    put_raw(out, reply->data.data, reply->data.size);
    return 0;
}

static int note_removal(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    (void)out;
    (void)call;
    work_file_removed(&reply->status);
    return 0;
}

static int note_rename(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    (void)out;
    work_file_moved(&reply->status, call->other);
    return 0;
}

static int tell_opened(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    uint64_t number = call->node;
    if (call->opcode == FUSE_CREATE) {
        number = work_file_found(call->path, &reply->status);
        fuse_put_entry(out, (struct fuse_file){number, reply->status, false});
    }
    struct work_file *file = work_file_at(number);
    if (!file)
        return ESTALE;
    *APPEND(file->handles, file->handle_count) = reply->value;
    file->close_can_fail = reply->flags;
    fuse_put_opened(out, reply->value, call->opcode == FUSE_OPENDIR ? 0 : FOPEN_DIRECT_IO);
    return 0;
}

static int tell_names(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    for (struct reader names = reply->data; names.size;) {
        uint64_t inode = get_u64(&names), next = get_u64(&names);
        uint8_t type = get_u8(&names);
        const char *name = get_string(&names);
        if (names.bad || !fuse_put_name(out, call->room, inode, next, type, name))
            break;
    }
    return 0;
}

static int tell_written(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    (void)call;
    uint32_t written[] = {(uint32_t)reply->value, 0};
    put_raw(out, written, sizeof written);
    return 0;
}

static int tell_statfs(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    (void)call;
    fuse_put_statfs(out, reply->data);
    return 0;
}

static int tell_lock(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    (void)call;
    uint64_t size = reply->status.size;
    put_raw(out,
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

int work_call_ask(struct call *call, const struct fuse_request *in)
{
    struct work_file *file = work_file_at(in->node);
    if (in->opcode >= FUSE_OPCODES || !rows[in->opcode].ask)
        return ENOSYS;
    call->request.op = rows[in->opcode].op;
    int error = file ? rows[in->opcode].ask(call, in, file) : ESTALE;
    call->request.path = call->path;
    call->request.other = call->other;
    return error;
}

int work_call_tell(const struct call *call, const struct share_reply *reply, struct buffer *out)
{
    return rows[call->opcode].tell ? rows[call->opcode].tell(call, reply, out) : 0;
}
