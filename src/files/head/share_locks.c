/*
 * The head's answers for locks. Each owner on a node gets a descriptor of its own for each file, and takes an
 * open file description's lock on that. Those conflict with each other, and with the locks of the head's own
 * ranks.
 */
#include "files/head/share_answer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/linux.h"

static struct {
    struct holder {
        dev_t device;
        ino_t inode;
        uint64_t owner;
        int fd;
        int through; /* the descriptor of the handle that was used last */
    } * items;
    size_t count;
} holders;

static bool is_for(const struct holder *holder, const struct share_handle *handle, uint64_t owner)
{
    return holder->device == handle->status.st_dev && holder->inode == handle->status.st_ino &&
           holder->owner == owner;
}

/* An owner may later come with a handle that is open in the other direction. Returns -1 with errno. */
static int holder_for(const struct share_handle *handle, uint64_t owner)
{
    for (size_t i = 0; i < holders.count; i++)
        if (is_for(&holders.items[i], handle, owner)) {
            holders.items[i].through = handle->fd;
            return holders.items[i].fd;
        }
    int fd = handle->place.may_change ? share_reopen(handle->fd, O_RDWR) : -1;
    fd = fd >= 0 ? fd : share_reopen(handle->fd, handle->flags & O_ACCMODE);
    if (fd >= 0)
        *APPEND(holders.items, holders.count) =
            (struct holder){handle->status.st_dev, handle->status.st_ino, owner, fd, handle->fd};
    return fd;
}

void share_locks_drop(const struct share_handle *handle, const uint64_t *owner)
{
    for (size_t i = holders.count; i-- > 0;)
        if (owner ? is_for(&holders.items[i], handle, *owner) : holders.items[i].through == handle->fd) {
            close(holders.items[i].fd);
            holders.items[i] = holders.items[--holders.count];
        }
}

static bool ask_kernel(const struct share_call *call, int command, struct flock *lock)
{
    const struct share_request *request = &call->request;
    *lock = (struct flock){.l_type = (short)request->mode,
                           .l_whence = SEEK_SET,
                           .l_start = (off_t)request->offset,
                           .l_len = (off_t)request->size};
    int fd = holder_for(call->handle, request->owner);
    return fd >= 0 && fcntl(fd, command, lock) == 0;
}

bool share_lock(struct share_call *call)
{
    struct flock lock;
    return ask_kernel(call, F_OFD_SETLK, &lock);
}

bool share_test_lock(struct share_call *call)
{
    struct flock lock;
    bool tested = ask_kernel(call, F_OFD_GETLK, &lock);
    call->reply = (struct share_reply){
        .flags = (uint32_t)lock.l_type, .value = (uint64_t)lock.l_start, .status.size = (uint64_t)lock.l_len};
    return tested;
}

bool share_flock(struct share_call *call)
{
    uint32_t type = call->request.mode;
    return flock(call->handle->fd, (type == F_RDLCK   ? LOCK_SH
                                    : type == F_WRLCK ? LOCK_EX
                                                      : LOCK_UN) |
                                       LOCK_NB) == 0;
}
