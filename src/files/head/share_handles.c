/* The head's answers for the writable mount that concern open files. */
#include "files/head/share_answer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum { OPEN_FLAGS = O_ACCMODE | O_APPEND | O_CREAT | O_EXCL | O_TRUNC | O_SYNC | O_DSYNC };

/* A handle is one more than its descriptor, which is its index here. */
static struct {
    struct share_handle *items;
    size_t count;
} handles;

struct share_handle *share_handle_at(uint64_t number)
{
    errno = EBADF;
    return number - 1 < handles.count && handles.items[number - 1].fd >= 0 ? &handles.items[number - 1]
                                                                           : NULL;
}

/* Takes the descriptor. */
static bool add_handle(struct share_call *call, int fd, int flags)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0) {
        file_close(&fd);
        return false;
    }
    while (handles.count <= (size_t)fd)
        APPEND(handles.items, handles.count)->fd = -1;
    struct share_place place = call->place;
    place.directory = place.file = -1;
    place.name = "";
    place.path = text_copy(place.path);
    handles.items[fd] = (struct share_handle){fd, flags, .status = status, .place = place};
    call->reply = (struct share_reply){.flags = file_may_hang(fd, place.path),
                                       .value = (uint64_t)fd + 1,
                                       .status = share_status_of(&status)};
    return true;
}

/* Only a regular file is opened: to open a device can be to use it. */
static int open_or_create(const struct share_place *place, int flags, mode_t mode)
{
    enum { TRIES = 100 };
    struct stat status;
    WAITING_FOR(place->path);
    for (int tries = 0; tries < TRIES; tries++) {
        int fd =
            flags & O_CREAT ? openat(place->directory, place->name, flags | O_EXCL | O_CLOEXEC, mode) : -1;
        if (fd >= 0 || (flags & O_CREAT && (errno != EEXIST || flags & O_EXCL)))
            return fd;
        int found = share_place_open(place, &status);
        if (found >= 0 && S_ISDIR(status.st_mode))
            errno = EISDIR;
        else if (found >= 0)
            fd = share_reopen(found, flags & ~(O_CREAT | O_EXCL));
        file_close(&found);
        /* Otherwise another node has removed it between the two calls. */
        if (fd >= 0 || errno != ENOENT || !(flags & O_CREAT))
            return fd;
    }
    return -1;
}

bool share_open(struct share_call *call)
{
    int flags = (int)call->request.flags & OPEN_FLAGS;
    enum share_use use = flags & O_CREAT ? USE_RENAME : flags & (O_ACCMODE | O_TRUNC) ? USE_CHANGE : USE_READ;
    return share_locate(&call->place, call->request.path, call->request.anchor, use) &&
           add_handle(call, open_or_create(&call->place, flags, share_safe_mode(call->request.mode, false)),
                      flags);
}

bool share_open_directory(struct share_call *call)
{
    struct stat status;
    int found = share_place_open(&call->place, &status),
        fd = found < 0 ? -1 : share_reopen(found, O_RDONLY | O_DIRECTORY);
    file_close(&found);
    return add_handle(call, fd, O_RDONLY);
}

bool share_read(struct share_call *call)
{
    size_t size = (size_t)LESSER(call->request.size, SHARE_CHUNK);
    ssize_t got = pread(call->handle->fd, buffer_room(&call->data, size), size, (off_t)call->request.offset);
    call->data.size = (size_t)GREATER(got, 0);
    return got >= 0;
}

bool share_read_directory(struct share_call *call)
{
    enum { MOST_AT_ONCE = 1024 };
    struct share_handle *handle = call->handle;
    if (!handle->directory && !(handle->directory = fdopendir(handle->fd)))
        return false;
    /* A file may have come since the last pass, which is what a rewind is to show. */
    if (!call->request.offset)
        rewinddir(handle->directory);
    else if (call->request.offset != handle->next_offset)
        seekdir(handle->directory, (long)call->request.offset);
    handle->next_offset = call->request.offset;
    for (uint64_t count = 0; count < LESSER(call->request.size, MOST_AT_ONCE);) {
        errno = 0;
        const struct dirent *entry = readdir(handle->directory);
        if (!entry)
            return !errno;
        handle->next_offset = (uint64_t)telldir(handle->directory);
        if (!share_place_lists(&handle->place, &handle->status, entry->d_name))
            continue;
        put_u64(&call->data, entry->d_ino);
        put_u64(&call->data, handle->next_offset);
        put_u8(&call->data, entry->d_type);
        put_string(&call->data, entry->d_name);
        count++;
    }
    return true;
}

/* Under O_APPEND, pwrite goes to the end whatever its offset. A rank may set that flag at any time. */
bool share_write(struct share_call *call)
{
    struct share_handle *handle = call->handle;
    int flags = (handle->flags & ~O_APPEND) | ((int)call->request.flags & O_APPEND);
    if (flags != handle->flags && fcntl(handle->fd, F_SETFL, flags) < 0)
        return false;
    handle->flags = flags;
    ssize_t done =
        pwrite(handle->fd, call->request.data.data, call->request.data.size, (off_t)call->request.offset);
    call->reply.value = (uint64_t)done;
    return done >= 0;
}

bool share_allocate(struct share_call *call)
{
    const struct share_request *request = &call->request;
    return fallocate(call->handle->fd, (int)request->mode, (off_t)request->offset, (off_t)request->size) == 0;
}

bool share_sync(struct share_call *call)
{
    return fsync(call->handle->fd) == 0;
}

/* A file server tells of a failed write when any copy of the descriptor is closed. */
bool share_flush(struct share_call *call)
{
    share_locks_drop(call->handle, &call->request.owner);
    int copy = fcntl(call->handle->fd, F_DUPFD_CLOEXEC, 0);
    return copy >= 0 && close(copy) == 0;
}

bool share_close(struct share_call *call)
{
    struct share_handle *handle = call->handle;
    share_locks_drop(handle, NULL);
    int result = handle->directory ? closedir(handle->directory) : close(handle->fd);
    handle->fd = -1;
    share_place_close(&handle->place);
    return result == 0;
}
