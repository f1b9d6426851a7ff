#include "common/rows.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/range.h"

void rows_add(struct rows *rows, const char *const *cells)
{
    struct strings *row = APPEND(rows->items, rows->count);
    for (; *cells; cells++)
        strings_add(row, *cells);
}

void rows_free(struct rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        strings_free(&rows->items[i]);
    free(rows->items);
    *rows = (struct rows){0};
}

const char *cell(const struct strings *row, size_t index)
{
    return index < row->count ? row->items[index] : "";
}

static void put_object(struct buffer *out, const struct column *columns, const struct strings *row)
{
    for (size_t i = 0; columns[i].key; i++) {
        const char *text = cell(row, i);
        if (*text && columns[i].kind == CELL_TEXT) {
            json_text(out, columns[i].key, text);
        } else if (*text && columns[i].kind == CELL_YES_NO) {
            json_bool(out, columns[i].key, text_equal(text, "yes"));
        } else {
            json_key(out, columns[i].key);
            put_text(out, *text && !text[strspn(text, "-.0123456789")] ? text : "null");
        }
    }
    json_end(out);
}

void put_memory(struct buffer *out, uint64_t bytes)
{
    put_format(out, bytes >> 30 ? "%.1fG" : "%.1fM", (double)bytes / (bytes >> 30 ? 1 << 30 : 1 << 20));
}

static char *shown(const struct column *column, const char *text)
{
    struct buffer out = {0};
    unsigned long long number = strtoull(text, NULL, 10);
    if (!*text)
        put_text(&out, "-");
    else if (column->kind == CELL_SECONDS)
        put_format(&out, "%llu:%02llu:%02llu", number / 3600, number / 60 % 60, number % 60);
    else if (column->kind == CELL_BYTES)
        put_memory(&out, number);
    else
        put_printable(&out, text, strlen(text));
    return buffer_take(&out);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += (*text & 0xc0) != 0x80;
    return width;
}

void put_aligned(struct buffer *out, const struct strings *cells, size_t across, size_t widest)
{
    size_t *widths = mem_new(across, sizeof *widths);
    for (size_t i = 0; i < cells->count; i++)
        widths[i % across] = GREATER(widths[i % across], LESSER(width_of(cells->items[i]), widest));
    for (size_t i = 0; i < cells->count; i++) {
        size_t width = widths[i % across], padding = width - LESSER(width_of(cells->items[i]), width) + 2;
        if (i % across == across - 1)
            put_format(out, "%s\n", cells->items[i]);
        else
            put_format(out, "%s%*s", cells->items[i], (int)padding, "");
    }
    free(widths);
}

static void put_table(struct buffer *out, const struct column *columns, const struct rows *rows)
{
    struct strings cells = {0};
    for (size_t line = 0; line <= rows->count; line++)
        for (size_t i = 0; columns[i].key; i++)
            if (columns[i].title)
                strings_take(&cells, line ? shown(&columns[i], cell(&rows->items[line - 1], i))
                                          : text_copy(columns[i].title));
    put_aligned(out, &cells, cells.count / (rows->count + 1), SIZE_MAX);
    strings_free(&cells);
}

void put_rows(struct buffer *out, const struct column *columns, const struct rows *rows, bool json)
{
    for (size_t i = 0; json && i < rows->count; i++)
        put_object(out, columns, &rows->items[i]);
    if (!json && rows->count)
        put_table(out, columns, rows);
}

void put_ranks(struct buffer *out, const uint32_t *ranks, size_t count, uint32_t world)
{
    enum { MOST_RUNS = 16 };
    put_text(out, count == 1 ? "rank " : "ranks ");
    put_runs(out, ranks, count, MOST_RUNS);
    if (world)
        put_format(out, " of spawned world %u", world);
}
