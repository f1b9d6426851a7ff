#include "files/head/python_records.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/pattern.h"

enum { LARGEST_RECORD = 16 << 20 };

/* The name at the start of a text, up to one of `ends` or anything that no name has. Handed over. */
static char *plain_name(const char *text, const char *ends)
{
    struct buffer name = {0};
    for (; *text && !strchr(ends, *text) && (isalnum((unsigned char)*text) || strchr("-_.", *text)); text++)
        put_u8(&name, (uint8_t)(isalnum((unsigned char)*text) ? tolower((unsigned char)*text) : '_'));
    return buffer_take(&name);
}

static struct strings lines_of(const char *record, const char *file)
{
    struct buffer text = {0};
    struct strings lines = {0};
    char *path = text_format("%s/%s", record, file);
    file_read(path, &text, LARGEST_RECORD);
    strings_split(&lines, buffer_text(&text), "\r\n");
    buffer_free(&text);
    free(path);
    return lines;
}

static struct strings modules_of(const char *record)
{
    struct strings modules = lines_of(record, "top_level.txt");
    struct strings files = modules.count ? (struct strings){0} : lines_of(record, "RECORD");
    for (uint32_t i = 0; i < files.count; i++) {
        char *first = files.items[i];
        first[strcspn(first, "/.,")] = '\0';
        if (*first && !strchr(first, '-') && !text_equal(first, "__pycache__"))
            strings_add_once(&modules, first);
    }
    strings_free(&files);
    return modules;
}

void python_records_read(struct python_records *records, const char *directory, const struct strings *names)
{
    for (uint32_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        if (!pattern_matches("*.dist-info", name) && !pattern_matches("*.egg-info", name))
            continue;
        char *path = text_format("%s/%s", directory, name);
        char *stem = mem_copy(name, (size_t)(strrchr(name, '.') - name));
        struct python_record record = {path, plain_name(stem, "-"), modules_of(path)};
        if (!record.modules.count)
            strings_add(&record.modules, record.name);
        *APPEND(records->items, records->count) = record;
        free(stem);
    }
}

void python_records_free(struct python_records *records)
{
    for (size_t i = 0; i < records->count; i++) {
        free(records->items[i].path);
        free(records->items[i].name);
        strings_free(&records->items[i].modules);
    }
    free(records->items);
}

struct strings python_record_needs(const struct python_record *record)
{
    static const char field[] = "Requires-Dist: ";
    struct strings needs = {0}, wheel = lines_of(record->path, "METADATA"),
                   egg = lines_of(record->path, "requires.txt");
    for (uint32_t i = 0; i < wheel.count; i++)
        if (text_starts(wheel.items[i], field) && !pattern_matches("*;*extra*", wheel.items[i]))
            strings_take(&needs, plain_name(wheel.items[i] + strlen(field), ""));
    /* [NAME] begins an extra, and [:CONDITION] what is required on some systems. */
    bool required = true;
    for (uint32_t i = 0; i < egg.count; i++) {
        if (*egg.items[i] == '[')
            required = egg.items[i][1] == ':';
        else if (required)
            strings_take(&needs, plain_name(egg.items[i], ""));
    }
    strings_free(&wheel);
    strings_free(&egg);
    return needs;
}
