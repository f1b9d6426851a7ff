#include "common/locale.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

#define ARCHIVE_MAGIC 0xde020109U
enum { MOST_NAMES = 1 << 14 };

/* In the archive's order. */
static const char *const categories[LOCALE_CATEGORIES] = {
    "LC_CTYPE", "LC_NUMERIC", "LC_TIME",    "LC_COLLATE",   "LC_MONETARY",    "LC_MESSAGES",      "LC_ALL",
    "LC_PAPER", "LC_NAME",    "LC_ADDRESS", "LC_TELEPHONE", "LC_MEASUREMENT", "LC_IDENTIFICATION"};

/* en_US.UTF-8 is stored as en_US.utf8. Handed over. */
static char *stored_name(const char *name)
{
    struct buffer stored = {0};
    bool in_codeset = false;
    for (const char *at = name; *at; at++) {
        in_codeset &= *at != '@';
        if (!in_codeset || isalnum((unsigned char)*at))
            put_u8(&stored, (uint8_t)(in_codeset ? tolower((unsigned char)*at) : *at));
        in_codeset |= *at == '.';
    }
    return buffer_take(&stored);
}

struct strings locale_names(const struct strings *env)
{
    struct strings names = {0};
    for (size_t i = 0; i <= LOCALE_CATEGORIES; i++) {
        const char *name = strings_value(env, i < LOCALE_CATEGORIES ? categories[i] : "LANG");
        if (!name || !isalpha((unsigned char)*name) || strchr(name, '/') || text_equal(name, "C") ||
            text_equal(name, "POSIX"))
            continue;
        char *stored = stored_name(name);
        strings_add_once(&names, stored);
        strings_add_once(&names, name);
        free(stored);
    }
    return names;
}

static bool read_at(int fd, uint32_t offset, void *bytes, size_t size)
{
    return pread(fd, bytes, size, offset) == (ssize_t)size;
}

/* The offset of a locale's record, or 0. The archive is in the byte order of the machine that uses it. */
static uint32_t find_record(int fd, const char *name)
{
    struct {
        uint32_t magic, serial, names, used, count;
    } header;
    if (!read_at(fd, 0, &header, sizeof header) || header.magic != ARCHIVE_MAGIC || header.count > MOST_NAMES)
        return 0;
    struct {
        uint32_t hash, name, record;
    } *entries = mem_new(header.count, sizeof *entries);
    char *stored = text_copy(name);
    uint32_t record = 0;
    bool listed = read_at(fd, header.names, entries, header.count * sizeof *entries);
    for (uint32_t i = 0; listed && i < header.count && !record; i++)
        if (entries[i].name && read_at(fd, entries[i].name, stored, strlen(name) + 1) &&
            memcmp(stored, name, strlen(name) + 1) == 0)
            record = entries[i].record;
    free(stored);
    free(entries);
    return record;
}

bool locale_in_archive(const char *path, const char *name, struct locale_part parts[LOCALE_CATEGORIES])
{
    WAITING_FOR(path);
    struct {
        uint32_t references, parts[LOCALE_CATEGORIES][2];
    } record;
    int fd = file_open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    uint32_t offset = find_record(fd, name);
    bool found = offset && read_at(fd, offset, &record, sizeof record);
    for (size_t i = 0; found && i < LOCALE_CATEGORIES; i++)
        parts[i] = (struct locale_part){categories[i], record.parts[i][0],
                                        text_equal(categories[i], "LC_ALL") ? 0 : record.parts[i][1]};
    file_close(&fd);
    return found;
}

bool locale_is_installed(const char *name)
{
    struct locale_part parts[LOCALE_CATEGORIES];
    char *path = text_format(LOCALE_DIRECTORY "/%s", name);
    bool installed = file_access(path, F_OK) == 0 || locale_in_archive(LOCALE_ARCHIVE, name, parts);
    free(path);
    return installed;
}
