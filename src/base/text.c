#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char text_none[1];

char *text_copy(const char *text)
{
    return mem_copy(text, strlen(text));
}

char *text_vformat(const char *format, va_list args)
{
    struct buffer text = {0};
    put_vformat(&text, format, args);
    return buffer_take(&text);
}

char *text_format(const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    return text;
}

bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

bool text_same_secret(const char *a, const char *b, size_t size)
{
    volatile char difference = 0;
    for (size_t i = 0; i < size; i++)
        difference |= a[i] ^ b[i];
    return !difference;
}

bool text_starts(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

char *text_sibling(const char *path, const char *name)
{
    return text_format("%.*s%s", (int)(text_base_name(path) - path), path, name);
}

bool text_number(const char *text, uint32_t min, uint32_t max, uint32_t *value)
{
    uint64_t number = 0;
    const char *at = text;
    for (; *at >= '0' && *at <= '9' && number <= max; at++)
        number = number * 10 + (uint64_t)(*at - '0');
    if (at == text || *at || number < min || number > max)
        return false;
    *value = (uint32_t)number;
    return true;
}

uint32_t text_hash(const void *bytes, size_t size)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 16777619U;
    return hash;
}

/* The length of the UTF-8 character at `bytes`, or 0 if there is no valid one. */
static size_t decode(const char *bytes, size_t size, uint32_t *code)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t first = (uint8_t)bytes[0];
    *code = first;
    if (first < 0x80)
        return 1;
    size_t length = first >= 0xf0 ? 4 : first >= 0xe0 ? 3 : 2;
    if (first < 0xc0 || first > 0xf4 || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code < least[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0);
}

void put_printable(struct buffer *buffer, const char *bytes, size_t size)
{
    for (size_t at = 0; at < size;) {
        uint32_t code;
        size_t length = decode(bytes + at, size - at, &code);
        if (length && !is_control(code)) {
            put_raw(buffer, bytes + at, length);
            at += length;
        } else {
            put_format(buffer, "\\x%02x", (uint8_t)bytes[at++]);
        }
    }
}

void put_json_string(struct buffer *buffer, const char *text)
{
    put_u8(buffer, '"');
    for (size_t at = 0, size = strlen(text); at < size;) {
        uint32_t code;
        size_t length = decode(text + at, size - at, &code);
        if (!length || is_control(code))
            put_format(buffer, "\\u%04x", length ? code : 0xfffd);
        else if (code == '"' || code == '\\')
            put_format(buffer, "\\%c", text[at]);
        else
            put_raw(buffer, text + at, length);
        at += GREATER(length, 1);
    }
    put_u8(buffer, '"');
}

void put_message(struct buffer *buffer, const char *message)
{
    put_text(buffer, "mpilite: ");
    put_printable(buffer, message, strlen(message));
    put_u8(buffer, '\n');
}

void complain(const char *format, ...)
{
    struct buffer line = {0};
    char *message;
    FORMAT_INTO(message, format);
    put_message(&line, message);
    fwrite(line.data, 1, line.size, stderr);
    free(message);
    buffer_free(&line);
}

void strings_free(struct strings *list)
{
    for (uint32_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct strings){0};
}

void strings_take(struct strings *list, char *text)
{
    list->items = mem_grow(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count++] = text;
}

void strings_add(struct strings *list, const char *text)
{
    strings_take(list, text_copy(text));
}

void strings_add_once(struct strings *list, const char *text)
{
    if (!strings_have(list, text))
        strings_add(list, text);
}

void strings_add_all(struct strings *list, const struct strings *more)
{
    for (uint32_t i = 0; i < more->count; i++)
        strings_add(list, more->items[i]);
}

void strings_split(struct strings *list, const char *text, const char *separators)
{
    while (*(text += strspn(text, separators))) {
        size_t size = strcspn(text, separators);
        strings_take(list, mem_copy(text, size));
        text += size;
    }
}

void strings_add_format(struct strings *list, const char *format, ...)
{
    char *text;
    FORMAT_INTO(text, format);
    strings_take(list, text);
}

bool strings_have(const struct strings *list, const char *text)
{
    for (uint32_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i], text))
            return true;
    return false;
}

const char *strings_value(const struct strings *list, const char *name)
{
    size_t size = strlen(name);
    for (uint32_t i = list->count; i-- > 0;)
        if (strncmp(list->items[i], name, size) == 0 && list->items[i][size] == '=')
            return list->items[i] + size + 1;
    return NULL;
}

char *strings_join(const struct strings *list, const char *separator)
{
    struct buffer joined = {0};
    for (uint32_t i = 0; i < list->count; i++) {
        put_text(&joined, i ? separator : "");
        put_text(&joined, list->items[i]);
    }
    return buffer_take(&joined);
}

void put_strings(struct buffer *buffer, const struct strings *list)
{
    put_u32(buffer, list->count);
    for (uint32_t i = 0; i < list->count; i++)
        put_string(buffer, list->items[i]);
}

struct strings get_strings(struct reader *reader)
{
    struct strings list = {0};
    for (uint32_t count = get_count(reader, 5); count > 0; count--)
        strings_add(&list, get_string(reader));
    return list;
}

const char *text_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}
