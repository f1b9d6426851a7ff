#include "files/node/fetch_pieces.h"

#include <errno.h>
#include <string.h>

#include "files/wire/fetch.h"

struct pieces pieces_of(struct results results, bool must_hold_still)
{
    return (struct pieces){results, reader_of(results.records.data, results.records.size), must_hold_still,
                           .file.fd = -1};
}

static void note_problem(struct pieces *pieces, const char *why)
{
    if (!pieces->results.problem)
        pieces->results.problem = text_format("cannot read %s: %s", pieces->path, why);
}

static bool has_changed(const struct pieces *pieces)
{
    struct stat status;
    return fstat(pieces->file.fd, &status) < 0 || (uint64_t)status.st_size != pieces->attributes.size ||
           file_time(&status) != pieces->attributes.time;
}

static void put_data(struct pieces *pieces, struct buffer *piece, size_t most)
{
    enum { HEADER = 13 };
    WAITING_FOR(pieces->path);
    struct sparse *file = &pieces->file;
    ssize_t got = sparse_read(file, pieces->path, buffer_room(piece, HEADER + most) + HEADER, most);
    if (got > 0) {
        put_u8(piece, FETCH_DATA);
        put_u64(piece, file->at - (uint64_t)got);
        put_u32(piece, (uint32_t)got);
        piece->size += (size_t)got;
        return;
    }
    if (got < 0 || (pieces->must_hold_still && has_changed(pieces))) {
        note_problem(pieces, got < 0 ? strerror(errno) : "it changed though the ranks were stopped");
        pieces->unsent.size = 0;
    } else {
        put_u8(piece, FETCH_CLOSE);
        put_u64(piece, file->at);
    }
    file_close(&file->fd);
}

static void put_record(struct pieces *pieces, struct buffer *piece)
{
    struct reader *unsent = &pieces->unsent;
    const char *start = unsent->data;
    enum fetch_record kind = get_u8(unsent);
    if (kind != FETCH_LEAVE)
        get_string(unsent);
    if (kind != FETCH_LEAVE && kind != FETCH_GONE)
        pieces->attributes = get_attributes(unsent);
    if (kind == FETCH_LINK)
        get_string(unsent);
    size_t size = (size_t)(unsent->data - start);
    pieces->path = kind == FETCH_FILE ? get_string(unsent) : NULL;
    if (pieces->path && !sparse_begin(&pieces->file, results_open(pieces->path), pieces->path)) {
        note_problem(pieces, strerror(errno));
        return;
    }
    /* What --keep-orphans has spared may write for ever. */
    pieces->file.end = LESSER(pieces->file.end, pieces->attributes.size);
    put_raw(piece, start, size);
}

bool pieces_put(struct pieces *pieces, struct buffer *piece, size_t size)
{
    while (piece->size < size && (pieces->file.fd >= 0 || pieces->unsent.size))
        if (pieces->file.fd >= 0)
            put_data(pieces, piece, size - piece->size);
        else
            put_record(pieces, piece);
    return pieces->file.fd >= 0 || pieces->unsent.size;
}

void pieces_free(struct pieces *pieces)
{
    WAITING_FOR(pieces->file.fd >= 0 ? pieces->path : NULL);
    file_close(&pieces->file.fd);
    results_free(&pieces->results);
    *pieces = pieces_of((struct results){0}, false);
}
