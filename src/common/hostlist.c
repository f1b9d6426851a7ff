#include "common/hostlist.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

enum { MAX_DIGITS = 9, MAX_NUMBER = 999999999 };

size_t hostlist_span(const char *text, const char *stops)
{
    size_t size = 0;
    for (bool inside = false; text[size] && (inside || !strchr(stops, text[size])); size++)
        inside = text[size] == '[' || (inside && text[size] != ']');
    return size;
}

void hostlist_split(const char *list, struct strings *pieces)
{
    while (*(list += strspn(list, ","))) {
        size_t size = hostlist_span(list, ",");
        strings_take(pieces, mem_copy(list, size));
        list += size;
    }
}

static char *too_many(void)
{
    return text_format("more than %d hosts", MAX_HOSTS);
}

/* Adds the numbers of "7" or "01-04". */
static char *expand_range(char *range, struct strings *numbers)
{
    char *upper = range, *lower = strsep(&upper, "-");
    uint32_t first, last;
    if (strlen(lower) > MAX_DIGITS || !text_number(lower, 0, MAX_NUMBER, &first) ||
        !text_number(upper ? upper : lower, first, MAX_NUMBER, &last))
        return text_format("bad range '%.40s%s%.40s'", lower, upper ? "-" : "", upper ? upper : "");
    if (last - first >= MAX_HOSTS - numbers->count)
        return too_many();
    for (uint32_t number = first; number <= last; number++)
        strings_take(numbers, text_format("%0*u", (int)strlen(lower), number));
    return NULL;
}

/* Reads plain text or one bracketed group as the texts that may stand in its place. */
static char *read_part(const char **at, struct strings *choices)
{
    bool group = **at == '[';
    size_t size = strcspn(*at += group, group ? "]" : "[");
    char *text = mem_copy(*at, size), *error = NULL;
    *at += size;
    if (!group)
        strings_add(choices, text);
    else if (*(*at)++ != ']')
        error = text_copy("missing ']'");
    else
        for (char *rest = text; rest && !error;)
            error = expand_range(strsep(&rest, ","), choices);
    free(text);
    return error;
}

char *hostlist_expand(const char *pattern, struct strings *names)
{
    struct strings *parts = NULL;
    uint32_t part_count = 0;
    uint64_t total = 1;
    size_t length = 0;
    char *error = NULL;
    for (const char *at = pattern; !error && *at;) {
        struct strings *part = APPEND(parts, part_count);
        error = read_part(&at, part);
        if (!error && (total *= part->count) > MAX_HOSTS)
            error = too_many();
        if (!error && (length += strlen(part->items[0])) > MAX_HOST_NAME)
            error = text_format("bad host name '%.40s...': over %d bytes", pattern, MAX_HOST_NAME);
    }
    struct buffer name = {0};
    for (uint32_t i = 0; !error && i < total; i++) {
        for (uint32_t part = 0, period = (uint32_t)total; part < part_count; part++) {
            period /= parts[part].count;
            put_text(&name, parts[part].items[i / period % parts[part].count]);
        }
        strings_add(names, buffer_text(&name));
        buffer_consume(&name, name.size);
    }
    buffer_free(&name);
    for (uint32_t part = 0; part < part_count; part++)
        strings_free(&parts[part]);
    free(parts);
    return error;
}

/* A name cut at its last number. Names that differ only there are of one family. */
struct numbered {
    const char *name;
    uint32_t family, number;
    int start, digits;
};

static struct numbered cut(const char *name)
{
    struct numbered item = {.name = name};
    int end = strchr(name, ':') ? 0 : (int)strlen(name); /* in IPv6, brackets mean something else */
    while (end > 0 && (name[end - 1] < '0' || name[end - 1] > '9'))
        end--;
    for (uint32_t unit = 1; item.digits < MAX_DIGITS && end > 0; unit *= 10, item.digits++, end--) {
        if (name[end - 1] < '0' || name[end - 1] > '9')
            break;
        item.number += unit * (uint32_t)(name[end - 1] - '0');
    }
    item.start = end;
    return item;
}

static int compare(const void *left, const void *right)
{
    const struct numbered *a = left, *b = right;
    if (a->family != b->family)
        return a->family < b->family ? -1 : 1;
    return a->digits != b->digits ? a->digits - b->digits : (int)a->number - (int)b->number;
}

static bool follows(const struct numbered *a, const struct numbered *b)
{
    bool carries = b->digits == a->digits + 1 && b->name[b->start] != '0';
    return b->number == a->number + 1 && (b->digits == a->digits || carries);
}

static void put_family(struct buffer *out, const struct numbered *items, uint32_t count)
{
    if (compare(items, &items[count - 1]) == 0) {
        put_text(out, items->name);
        return;
    }
    put_format(out, "%.*s[", items->start, items->name);
    for (uint32_t i = 0; i < count; i++) {
        const struct numbered *first = &items[i];
        while (i + 1 < count && (follows(&items[i], &items[i + 1]) || compare(&items[i], &items[i + 1]) == 0))
            i++;
        put_format(out, "%0*u", first->digits, first->number);
        if (items[i].number != first->number)
            put_format(out, "-%0*u", items[i].digits, items[i].number);
        put_u8(out, i + 1 < count ? ',' : ']');
    }
    put_text(out, items->name + items->start + items->digits);
}

void hostlist_fold(const struct strings *names, struct buffer *out)
{
    struct numbered *items = mem_new(names->count, sizeof *items);
    struct table families = {0};
    for (uint32_t i = 0; i < names->count; i++) {
        struct numbered *item = &items[i];
        *item = cut(names->items[i]);
        char *text = text_format("%.*s[%s", item->start, item->name, item->name + item->start + item->digits);
        struct reader key = reader_of(text, strlen(text) + !item->digits);
        item->family = LESSER(table_get_index(&families, key), i);
        table_set_index(&families, key, item->family);
        free(text);
    }
    qsort(items, names->count, sizeof *items, compare);
    for (uint32_t first = 0, end = 0; first < names->count; first = end) {
        while (end < names->count && items[end].family == items[first].family)
            end++;
        put_text(out, first ? "," : "");
        put_family(out, &items[first], end - first);
    }
    table_free(&families);
    free(items);
}
