#include "plan/textfile.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum { MAX_FILE = 32 << 20 };

static const struct {
    const char *from, *to;
} replacements[] = {
    {"\r\n", "\n"},       {"\r", "\n"}, {"\xef\xbb\xbf", ""}, /* byte order mark */
    {"\xe2\x80\x8b", ""},                                     /* zero-width space */
    {"\xc2\xa0", " "},                                        /* no-break space */
};

/* Whether this is UTF-16 with the high byte of each unit at `high`, 0 or 1. */
static bool is_utf16(const uint8_t *bytes, size_t size, size_t high)
{
    if (size < 2 || size % 2)
        return false;
    if (bytes[high] == 0xfe && bytes[!high] == 0xff)
        return true;
    while (high < size && !bytes[high])
        high += 2;
    return high >= size;
}

static void put_utf8(struct buffer *out, uint32_t code)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    put_u8(out, (uint8_t)(lead[more] | code >> 6 * more));
    while (more--)
        put_u8(out, (uint8_t)(0x80 | (code >> 6 * more & 0x3f)));
}

static void put_utf16(struct buffer *out, const uint8_t *bytes, size_t size, size_t high)
{
    uint32_t pending = 0;
    for (size_t at = 0; at < size; at += 2) {
        uint32_t unit = (uint32_t)bytes[at + high] << 8 | bytes[at + !high];
        bool opens = (unit & 0xfc00) == 0xd800, closes = pending && (unit & 0xfc00) == 0xdc00;
        if (!opens)
            put_utf8(out, closes ? 0x10000 + ((pending & 0x3ff) << 10 | (unit & 0x3ff)) : unit);
        pending = opens ? unit : 0;
    }
}

/* In place, as nothing grows. */
static void replace(char *text)
{
    char *to = text;
    while (*text) {
        size_t i = *text == '\r' || *text & 0x80 ? 0 : COUNT(replacements);
        while (i < COUNT(replacements) && !text_starts(text, replacements[i].from))
            i++;
        if (i == COUNT(replacements)) {
            *to++ = *text++;
            continue;
        }
        text += strlen(replacements[i].from);
        if (*replacements[i].to)
            *to++ = *replacements[i].to;
    }
    *to = '\0';
}

char *textfile_decode(const char *bytes, size_t size)
{
    struct buffer text = {0};
    const uint8_t *units = (const uint8_t *)bytes;
    bool little = is_utf16(units, size, 1);
    if (little || is_utf16(units, size, 0))
        put_utf16(&text, units, size, little);
    else
        put_raw(&text, bytes, size);
    if (strlen(buffer_text(&text)) < text.size || text_starts(text.data, "{\\rtf")) {
        buffer_free(&text);
        return NULL;
    }
    replace(text.data);
    return buffer_take(&text);
}

char *textfile_read(const char *kind, const char *path, char **error)
{
    struct buffer bytes = {0};
    char *text = NULL;
    bool read = file_read(path, &bytes, MAX_FILE);
    if (!read)
        *error = text_format("cannot read %s '%s': %s", kind, path, strerror(errno));
    else if (!(text = textfile_decode(bytes.data, bytes.size)))
        *error = text_format("%s:1: not a plain text file", path);
    buffer_free(&bytes);
    return text;
}

char *textfile_next_line(char **text)
{
    char *line = strsep(text, "\n"), *slashes = strstr(line, "//");
    if (slashes)
        *slashes = '\0';
    return strsep(&line, "#");
}

char *textfile_locate(const char *origin, uint32_t line, char *message)
{
    if (!message)
        return NULL;
    char *located =
        line ? text_format("%s:%u: %s", origin, line, message) : text_format("%s: %s", origin, message);
    free(message);
    return located;
}
