#include "files/head/moves.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sparse.h"
#include "files/head/fetch_folder.h"

#define HEADING "mpilite moves 1\n"
#define MOVES "moves"

struct mover {
    struct private_folder *folder;
    void (*set_aside)(const char *path);
    char *unsynced; /* a path whose directory has changed, or NULL */
};

void put_move(struct buffer *moves, struct move move)
{
    put_u8(moves, move.kind);
    put_string(moves, move.to);
    put_string(moves, move.from);
    put_u64(moves, move.stamp);
    put_u16(moves, move.mode);
    put_u64(moves, (uint64_t)move.time);
}

uint64_t moves_directory_stamp(const struct stat *status)
{
    return (uint64_t)status->st_ino << 1;
}

static struct move get_move(struct reader *moves)
{
    struct move move = {.kind = get_u8(moves)};
    move.to = get_string(moves);
    move.from = get_string(moves);
    move.stamp = get_u64(moves);
    move.mode = get_u16(moves);
    move.time = (int64_t)get_u64(moves);
    return move;
}

static char *cannot_write(const char *path)
{
    return text_format("cannot write %s: %s", path, strerror(errno));
}

char *moves_commit(struct private_folder *folder, struct reader moves)
{
    char *path = fetch_folder_join(folder->path, MOVES), *draft = text_format("%s.new", path);
    WAITING_FOR(folder->base);
    int fd = file_create(draft, O_WRONLY | O_EXCL | O_CLOEXEC, 0600);
    bool good = fd >= 0 && file_write(fd, HEADING, strlen(HEADING)) &&
                file_write(fd, moves.data, moves.size) && fsync(fd) == 0 && private_folder_flush(folder) &&
                file_rename(draft, path) == 0 && fetch_folder_sync_above(path);
    char *problem = good ? NULL : cannot_write(folder->base);
    if (!good)
        file_unlink(path);
    file_close(&fd);
    free(draft);
    free(path);
    return problem;
}

/* With `for_now`, a file also keeps its name until another is renamed to that, if the file system has links.
 */
static bool set_aside(const struct mover *mover, const char *path, bool for_now)
{
    struct stat status;
    char *backup = NULL;
    for (uint32_t number = 1; !backup || file_lstat(backup, &status) == 0; number++) {
        free(backup);
        backup = fetch_folder_vary(path, ".~%u~", number);
    }
    bool done = (for_now && file_link(path, backup) == 0) || file_rename(path, backup) == 0;
    if (done && mover->set_aside)
        mover->set_aside(backup);
    free(backup);
    return done;
}

/* A directory below the base may lie on another file system. */
static bool rename_or_copy(const struct mover *mover, const char *from, const char *to)
{
    if (file_rename(from, to) == 0)
        return true;
    if (errno != EXDEV)
        return false;
    char *name = text_format("%s.copy", text_base_name(mover->folder->path)), *copy = text_sibling(to, name);
    free(name);
    file_unlink(copy);
    bool done = sparse_copy(from, copy) && file_rename(copy, to) == 0 && fetch_folder_sync_above(to);
    int error = errno;
    file_unlink(done ? from : copy);
    free(copy);
    errno = error;
    return done;
}

static bool make_move(const struct mover *mover, struct move move, const char *from, const char *to)
{
    struct stat old, status;
    bool taken = file_lstat(to, &old) == 0, may_go = taken && file_stamp(&old) == move.stamp;
    switch (move.kind) {
    case MOVE_DIRECTORY:
        return (taken && S_ISDIR(old.st_mode)) ||
               ((!taken || (may_go ? file_unlink(to) == 0 : set_aside(mover, to, false))) &&
                file_mkdir(to, move.mode) == 0);
    case MOVE_FILE:
        if (file_lstat(from, &status) < 0)
            return errno == ENOENT;
        return (!taken || may_go || set_aside(mover, to, true)) && rename_or_copy(mover, from, to);
    case MOVE_AWAY:
        return !taken || set_aside(mover, to, false);
    case MOVE_REMOVE:
        return !may_go || file_unlink(to) == 0;
    case MOVE_RMDIR:
        /* A link may have taken the place of a directory above it. */
        if (taken && moves_directory_stamp(&old) == move.stamp)
            file_rmdir(to);
        return true;
    default:
        file_set_time(to, move.time);
        return true;
    }
}

/* Syncs a directory once the moves have left it. Takes `path`, which is NULL after the last. */
static bool note_change(struct mover *mover, char *path)
{
    char *last = mover->unsynced;
    size_t size = last ? (size_t)(text_base_name(last) - last) : 0;
    bool stays =
        last && path && (size_t)(text_base_name(path) - path) == size && memcmp(last, path, size) == 0;
    bool good = !last || stays || !private_folder_syncs_singly(mover->folder) ||
                fetch_folder_sync_above(last) || errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
    free(last);
    mover->unsynced = path;
    return good;
}

char *moves_make(struct private_folder *folder, struct reader moves, void (*tell)(const char *))
{
    struct mover mover = {folder, tell, NULL};
    char *problem = NULL, *path = fetch_folder_join(folder->path, MOVES);
    while (moves.size && !problem) {
        struct move move = get_move(&moves);
        char *from = fetch_folder_join(folder->path, move.from),
             *to = fetch_folder_join(folder->base, move.to);
        if (moves.bad)
            problem = text_format("%s is damaged", path);
        else if (!make_move(&mover, move, from, to) || !note_change(&mover, text_copy(to)))
            problem = cannot_write(to);
        free(from);
        free(to);
    }
    int error = errno;
    bool synced = note_change(&mover, NULL);
    if (problem)
        errno = error;
    else if (!(synced && private_folder_flush(folder) && file_unlink(path) == 0))
        problem = cannot_write(folder->base);
    free(path);
    return problem;
}

char *moves_finish(struct private_folder *folder, bool *found)
{
    struct buffer bytes = {0};
    char *path = fetch_folder_join(folder->path, MOVES), *problem = NULL;
    bool read = file_read(path, &bytes, SIZE_MAX / 2);
    *found = read || errno != ENOENT;
    if (!read && *found)
        problem = text_format("cannot read %s: %s", path, strerror(errno));
    else if (read && !text_starts(buffer_text(&bytes), HEADING))
        problem = text_format("%s was written by a later release of mpilite", path);
    else if (read)
        problem =
            moves_make(folder, reader_of(bytes.data + strlen(HEADING), bytes.size - strlen(HEADING)), NULL);
    buffer_free(&bytes);
    free(path);
    return problem;
}
