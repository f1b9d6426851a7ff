#include "common/rows.h"

#include <stdlib.h>
#include <string.h>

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
        put_format(out, "%c\"%s\":", i ? ',' : '{', columns[i].key);
        if (*text && columns[i].kind == CELL_TEXT)
            put_json_string(out, text);
        else if (*text && columns[i].kind == CELL_YES_NO)
            put_text(out, text_equal(text, "yes") ? "true" : "false");
        else
            put_text(out, *text && !text[strspn(text, "-.0123456789")] ? text : "null");
    }
    put_text(out, "}\n");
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
        put_format(&out, number >> 30 ? "%.1fG" : "%.1fM",
                   (double)number / (number >> 30 ? 1 << 30 : 1 << 20));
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

static void put_table(struct buffer *out, const struct column *columns, const struct rows *rows)
{
    struct strings cells = {0};
    for (size_t line = 0; line <= rows->count; line++)
        for (size_t i = 0; columns[i].key; i++)
            if (columns[i].title)
                strings_take(&cells, line ? shown(&columns[i], cell(&rows->items[line - 1], i))
                                          : text_copy(columns[i].title));
    size_t across = cells.count / (rows->count + 1), *widths = mem_new(across, sizeof *widths);
    for (size_t i = 0; i < cells.count; i++)
        widths[i % across] = GREATER(widths[i % across], width_of(cells.items[i]));
    for (size_t i = 0; i < cells.count; i++)
        if (i % across == across - 1)
            put_format(out, "%s\n", cells.items[i]);
        else
            put_format(out, "%s%*s", cells.items[i], (int)(widths[i % across] + 2 - width_of(cells.items[i])),
                       "");
    free(widths);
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
    for (size_t first = 0, last = 0, runs = 0; first < count; first = ++last) {
        if (runs++ == MOST_RUNS) {
            put_format(out, " and %zu more", count - first);
            break;
        }
        while (last + 1 < count && ranks[last + 1] == ranks[last] + 1)
            last++;
        put_format(out, "%s%u", first ? "," : "", ranks[first]);
        if (last > first)
            put_format(out, "-%u", ranks[last]);
    }
    if (world)
        put_format(out, " of spawned world %u", world);
}
