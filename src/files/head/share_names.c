/* The head's answers for the writable mount that concern names and attributes. */
#include "files/head/share_answer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/linux.h"

/* With `for_later`, the node will go on to ask for the file. */
static bool tell_status(struct share_call *call, const struct share_place *place, bool for_later)
{
    struct stat status;
    int fd = share_place_open(place, &status);
    if (fd < 0)
        return false;
    call->reply.status = share_status_of(&status);
    if (for_later && !(place->hidden && !S_ISDIR(status.st_mode)))
        share_remember(place, fd, &status);
    else
        close(fd);
    return true;
}

bool share_stat(struct share_call *call)
{
    struct stat status;
    if (!call->handle)
        return tell_status(call, &call->place, call->request.anchor.kind != ANCHOR_SELF);
    if (fstat(call->handle->fd, &status) < 0)
        return false;
    call->reply.status = share_status_of(&status);
    return true;
}

mode_t share_safe_mode(uint32_t mode, bool is_directory)
{
    return mode & (is_directory ? 03777 : 01777);
}

/* `fd` has O_PATH, and may be a link's. */
static bool set_attributes(const struct share_request *request, int fd, mode_t type,
                           const struct share_handle *handle)
{
    struct timespec times[2];
    for (int i = 0; i < 2; i++)
        times[i] = (struct timespec){(time_t)request->times[i].seconds, request->times[i].nanoseconds};
    errno = EINVAL;
    if (S_ISLNK(type) && request->flags & ~SET_TIMES)
        return false;
    if (request->flags & SET_MODE &&
        fchmodat(AT_FDCWD, share_name_of(fd), share_safe_mode(request->mode, S_ISDIR(type)), 0) < 0)
        return false;
    bool open_for_writing = handle && (handle->flags & O_ACCMODE) != O_RDONLY;
    if (request->flags & SET_SIZE &&
        (open_for_writing ? ftruncate(fd, (off_t)request->size)
                          : truncate(share_name_of(fd), (off_t)request->size)) < 0)
        return false;
    /* The name in /proc leads to a link itself, and no further. */
    return !(request->flags & SET_TIMES) || utimensat(AT_FDCWD, share_name_of(fd), times, 0) == 0;
}

bool share_set(struct share_call *call)
{
    struct stat status;
    const struct share_handle *handle = call->handle;
    errno = EROFS;
    if (handle && !handle->place.may_change)
        return false;
    int fd = handle ? handle->fd : share_place_open(&call->place, &status);
    bool done =
        fd >= 0 &&
        set_attributes(&call->request, fd, handle ? handle->status.st_mode : status.st_mode, handle) &&
        fstat(fd, &status) == 0;
    if (done)
        call->reply.status = share_status_of(&status);
    if (!handle)
        file_close(&fd);
    return done;
}

bool share_access(struct share_call *call)
{
    struct stat status;
    int fd = share_place_open(&call->place, &status);
    bool may = fd >= 0 &&
               faccessat(AT_FDCWD, share_name_of(fd), (int)call->request.mode & (R_OK | W_OK | X_OK), 0) == 0;
    file_close(&fd);
    return may;
}

bool share_readlink(struct share_call *call)
{
    struct stat status;
    int fd = share_place_open(&call->place, &status);
    ssize_t size = fd < 0 ? -1 : readlinkat(fd, "", buffer_room(&call->data, PATH_MAX), PATH_MAX);
    call->data.size = (size_t)GREATER(size, 0);
    file_close(&fd);
    return size >= 0;
}

bool share_make(struct share_call *call)
{
    const struct share_place *place = &call->place;
    mode_t type = call->request.mode & S_IFMT, mode = share_safe_mode(call->request.mode, type == S_IFDIR);
    errno = EPERM;
    int result = type == S_IFDIR   ? mkdirat(place->directory, place->name, mode)
                 : type == S_IFLNK ? symlinkat(call->request.other, place->directory, place->name)
                 : type == S_IFREG || type == S_IFIFO || type == S_IFSOCK
                     ? mknodat(place->directory, place->name, type | mode, 0)
                     : -1;
    return result == 0 && tell_status(call, place, true);
}

/* A second name would let a node change the file, so it must be one that the node may change already. */
bool share_link(struct share_call *call)
{
    struct share_place old;
    struct stat status;
    int fd = share_locate(&old, call->request.other, call->request.other_anchor, USE_CHANGE)
                 ? share_place_open(&old, &status)
                 : -1;
    /* The name in /proc leads to a link itself, and no further. */
    bool done = fd >= 0 &&
                linkat(AT_FDCWD, share_name_of(fd), call->place.directory, call->place.name,
                       AT_SYMLINK_FOLLOW) == 0 &&
                tell_status(call, &call->place, true);
    file_close(&fd);
    share_place_close(&old);
    return done;
}

bool share_remove(struct share_call *call)
{
    return tell_status(call, &call->place, false) &&
           unlinkat(call->place.directory, call->place.name, call->request.flags ? AT_REMOVEDIR : 0) == 0;
}

bool share_rename(struct share_call *call)
{
    struct share_place new;
    const struct share_place *old = &call->place;
    bool done = share_locate(&new, call->request.other, call->request.other_anchor, USE_RENAME) &&
                tell_status(call, old, false) &&
                (call->request.flags ? syscall(SYS_renameat2, old->directory, old->name, new.directory,
                                               new.name, RENAME_NOREPLACE)
                                     : renameat(old->directory, old->name, new.directory, new.name)) == 0;
    share_place_close(&new);
    return done;
}

bool share_statfs(struct share_call *call)
{
    struct statvfs mount;
    if (fstatvfs(call->place.file >= 0 ? call->place.file : call->place.directory, &mount) < 0)
        return false;
    uint64_t numbers[] = {mount.f_blocks, mount.f_bfree, mount.f_bavail,
                          mount.f_files,  mount.f_ffree, mount.f_frsize};
    for (size_t i = 0; i < COUNT(numbers); i++)
        put_u64(&call->data, numbers[i]);
    return true;
}
