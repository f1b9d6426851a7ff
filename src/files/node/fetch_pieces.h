/* In the keeper: turns what was found into the pieces of files/wire/fetch.h, with the files' contents. */
#ifndef FILES_NODE_FETCH_PIECES_H
#define FILES_NODE_FETCH_PIECES_H

#include "base/sparse.h"
#include "files/node/results.h"
#include "files/wire/attributes.h"

struct pieces {
    struct results results; /* its `problem` also tells of a file that cannot be sent */
    struct reader unsent;   /* of its records */
    bool
        must_hold_still; /* a file that changes meanwhile is a problem, and is not just cut at its old size */
    const char *path;    /* of the open file */
    struct attributes attributes;
    struct sparse file;
};

/* Takes the results. */
struct pieces pieces_of(struct results results, bool must_hold_still);
/* Adds records until the piece has about this size. Returns whether any are left. */
bool pieces_put(struct pieces *pieces, struct buffer *piece, size_t size);
void pieces_free(struct pieces *pieces);

#endif
