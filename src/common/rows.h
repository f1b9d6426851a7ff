/* Rows of text, shown as a table or as one JSON object to a line. An empty cell is "-", or null. */
#ifndef COMMON_ROWS_H
#define COMMON_ROWS_H

#include "base/text.h"

struct column {
    const char *key;
    const char *title; /* NULL for JSON alone */
    enum { CELL_TEXT, CELL_NUMBER, CELL_SECONDS, CELL_BYTES, CELL_YES_NO } kind;
};

struct rows {
    struct strings *items;
    size_t count;
};

/* Copies the cells, which end with NULL. */
void rows_add(struct rows *rows, const char *const *cells);
void rows_free(struct rows *rows);
/* "" beyond the row's end. */
const char *cell(const struct strings *row, size_t index);
/* Such as 1.5G or 20.0M. */
void put_memory(struct buffer *out, uint64_t bytes);
/* `columns` ends with a NULL key. */
void put_rows(struct buffer *out, const struct column *columns, const struct rows *rows, bool json);
/* Lays out printable cells, `across` to a line. One that is wider than `widest` does not widen its column. */
void put_aligned(struct buffer *out, const struct strings *cells, size_t across, size_t widest);
/* "rank 3" or "ranks 0-3,7", with "of spawned world 2" if need be. The ranks ascend. */
void put_ranks(struct buffer *out, const uint32_t *ranks, size_t count, uint32_t world);

#endif
