/*
 * Patterns in which * stands for any text, and case does not count. libc's glob and fnmatch would take a [ in
 * a user's path for a part of the pattern.
 */
#ifndef BASE_PATTERN_H
#define BASE_PATTERN_H

#include "base/text.h"

bool pattern_matches(const char *pattern, const char *text);
/* Adds the paths that fit the formatted pattern, and exist. */
void pattern_find_paths(struct strings *paths, const char *format, ...) PRINTF(2, 3);

#endif
