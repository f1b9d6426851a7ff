/* Where glibc keeps a locale: in a directory with a file for each category, or in its archive. */
#ifndef COMMON_LOCALE_H
#define COMMON_LOCALE_H

#include "base/text.h"

#define LOCALE_DIRECTORY "/usr/lib/locale"
#define LOCALE_ARCHIVE LOCALE_DIRECTORY "/locale-archive"

enum { LOCALE_CATEGORIES = 13 };

struct locale_part {
    const char *category; /* the name of its file in a directory */
    uint32_t offset, size;
};

/* The names under which glibc seeks the locales that these variables choose, but for C and POSIX. */
struct strings locale_names(const struct strings *env);
/* False if the archive at `path` lacks the locale. A part's size is 0 if it has none. */
bool locale_in_archive(const char *path, const char *name, struct locale_part parts[LOCALE_CATEGORIES]);
/* Whether this host has the locale. */
bool locale_is_installed(const char *name);

#endif
