#include "files/head/share_anchor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "base/loop.h"

enum { MOST_DIRECTORIES = 192, MOST_FILES = 64, FILE_LIFE = 1000 };

/* The directories come first. */
static struct kept {
    uint64_t device, inode;
    uint64_t used_at; /* by boot_clock; 0 if the entry is free */
    int fd;
    bool may_change;
} kept[MOST_DIRECTORIES + MOST_FILES];

static struct kept *recall(uint64_t device, uint64_t inode)
{
    for (struct kept *entry = kept; entry < kept + COUNT(kept); entry++)
        if (entry->used_at && entry->device == device && entry->inode == inode) {
            entry->used_at = boot_clock();
            return entry;
        }
    return NULL;
}

static void forget(struct kept *entry)
{
    if (entry->used_at)
        file_close(&entry->fd);
    entry->used_at = 0;
}

void share_remember(const struct share_place *place, int fd, const struct stat *status)
{
    struct kept *first = S_ISDIR(status->st_mode) ? kept : kept + MOST_DIRECTORIES, *oldest = first;
    for (struct kept *entry = first; entry < first + (first == kept ? MOST_DIRECTORIES : MOST_FILES); entry++)
        oldest = entry->used_at < oldest->used_at ? entry : oldest;
    struct kept *entry = recall(status->st_dev, status->st_ino);
    forget(entry = entry ? entry : oldest);
    *entry = (struct kept){status->st_dev, status->st_ino, boot_clock(), fd, place->may_change};
}

void share_forget_files(void)
{
    uint64_t now = boot_clock();
    for (struct kept *entry = kept + MOST_DIRECTORIES; entry < kept + COUNT(kept); entry++)
        if (now - entry->used_at >= FILE_LIFE)
            forget(entry);
}

static bool is_anchor(int fd, struct share_anchor anchor)
{
    struct stat status;
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == anchor.device &&
           status.st_ino == anchor.inode;
}

/* It fails with ESTALE if the path does not lead to the anchor. The check is on descriptors, so no rename can
 * pass it. */
static bool find_anchored(struct share_place *place, const char *path, struct share_anchor anchor,
                          enum share_use use)
{
    struct stat status;
    bool found = share_place_find(place, path, use);
    int error = errno;
    if (found && anchor.kind == ANCHOR_SELF)
        place->file = share_place_open(place, &status);
    bool holds =
        !anchor.kind || is_anchor(anchor.kind == ANCHOR_SELF ? place->file : place->directory, anchor);
    errno = holds || (!found && error != ENOENT && error != ENOTDIR) ? error : ESTALE;
    return found && holds;
}

/* A directory is sought by its present path, so that the guard judges it anew. */
static bool find_moved_directory(struct share_place *place, const char *path, struct share_anchor anchor,
                                 enum share_use use, int fd)
{
    struct stat status;
    char *directory = fstat(fd, &status) == 0 && status.st_nlink ? share_path_of(fd, path) : NULL;
    char *moved = !directory                     ? NULL
                  : anchor.kind == ANCHOR_PARENT ? text_format("%s/%s", directory, text_base_name(path))
                                                 : text_copy(directory);
    errno = ENOENT;
    bool found = moved && find_anchored(place, moved, anchor, use);
    free(directory);
    free(moved);
    return found;
}

bool share_locate(struct share_place *place, const char *path, struct share_anchor anchor, enum share_use use)
{
    const struct kept *entry = anchor.kind ? recall(anchor.device, anchor.inode) : NULL;
    if (find_anchored(place, path, anchor, use))
        return true;
    if (errno != ESTALE || !entry)
        return false;
    share_place_close(place);
    *place = NO_SHARE_PLACE;
    if (entry < kept + MOST_DIRECTORIES)
        return find_moved_directory(place, path, anchor, use, entry->fd);
    /* On one machine, the call would have come just before the file lost its name. */
    errno = use == USE_RENAME || anchor.kind != ANCHOR_SELF ? ESTALE
            : use == USE_CHANGE && !entry->may_change       ? EROFS
                                                            : 0;
    if (!errno)
        *place = (struct share_place){-1, "", file_path_of(entry->fd, path),
                                      fcntl(entry->fd, F_DUPFD_CLOEXEC, 0), .may_change = entry->may_change};
    return place->file >= 0;
}
