#include "files/node/work_files.h"

#include <stdlib.h>
#include <string.h>

#include "base/sysroot.h"
#include "base/table.h"
#include "files/node/fuse.h"

static struct {
    struct work_file *items; /* by number */
    uint32_t count;
    uint32_t *unused, unused_count;
    struct table numbers; /* by identity */
} files;

struct identity {
    uint64_t device, inode, type;
};

static struct identity identity_of(const struct share_status *status)
{
    return (struct identity){status->device, status->inode, status->mode & S_IFMT};
}

static uint32_t number_of(struct identity identity)
{
    return table_get_index(&files.numbers, reader_of(&identity, sizeof identity));
}

static void set_identity(uint32_t number, struct identity identity)
{
    struct work_file *file = &files.items[number];
    file->device = identity.device;
    file->inode = identity.inode;
    file->type = (uint32_t)identity.type;
    table_set_index(&files.numbers, reader_of(&identity, sizeof identity), number);
}

static void drop_identity(uint32_t number)
{
    const struct work_file *file = &files.items[number];
    struct identity identity = {file->device, file->inode, file->type};
    if (number_of(identity) == number)
        table_remove(&files.numbers, reader_of(&identity, sizeof identity));
}

struct work_file *work_file_at(uint64_t number)
{
    while (files.count <= FUSE_ROOT)
        (void)APPEND(files.items, files.count);
    files.items[FUSE_ROOT].path = text_none;
    return number < files.count && files.items[number].path ? &files.items[number] : NULL;
}

char *work_file_path(const struct work_file *directory, const char *name)
{
    return text_format("%s%s%s", directory->path, *directory->path ? "/" : "", name);
}

/* A rank may have its working directory anywhere below a directory that has moved. */
static void move_all_below(const char *old, const char *path)
{
    for (struct work_file *file = files.items; file < files.items + files.count; file++)
        if (file->path && sysroot_holds(old, file->path)) {
            char *moved = text_format("%s%s", path, file->path + strlen(old));
            free(file->path);
            file->path = moved;
        }
}

static void set_path(struct work_file *file, const char *path)
{
    char *old = file->path;
    if (old && text_equal(old, path))
        return;
    file->path = NULL;
    if (old && file->type == S_IFDIR)
        move_all_below(old, path);
    file->path = text_copy(path);
    free(old);
}

uint64_t work_file_found(const char *path, const struct share_status *status)
{
    uint32_t number = number_of(identity_of(status));
    if (number == NO_INDEX) {
        number = files.unused_count ? files.unused[--files.unused_count] : files.count;
        if (number == files.count)
            (void)APPEND(files.items, files.count);
        set_identity(number, identity_of(status));
    }
    set_path(&files.items[number], path);
    files.items[number].lookups++;
    return number;
}

void work_file_forget(uint64_t number, uint64_t lookups)
{
    struct work_file *file = number == FUSE_ROOT ? NULL : work_file_at(number);
    if (!file || (file->lookups -= LESSER(lookups, file->lookups)))
        return;
    drop_identity((uint32_t)number);
    free(file->path);
    free(file->handles);
    *file = (struct work_file){0};
    *APPEND(files.unused, files.unused_count) = (uint32_t)number;
}

void work_file_moved(const struct share_status *status, const char *path)
{
    struct work_file *file = work_file_at(number_of(identity_of(status)));
    if (file)
        set_path(file, path);
}

void work_file_removed(const struct share_status *status)
{
    uint32_t number = number_of(identity_of(status));
    if (number != NO_INDEX && (S_ISDIR(status->mode) || status->links <= 1))
        drop_identity(number);
}

void work_file_closed(struct work_file *file, uint64_t handle)
{
    for (uint32_t i = 0; i < file->handle_count; i++)
        if (file->handles[i] == handle)
            file->handles[i--] = file->handles[--file->handle_count];
    file->locked &= file->handle_count > 0;
}
