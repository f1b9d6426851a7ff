#include "base/pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

bool pattern_matches(const char *pattern, const char *text)
{
    /* After a mismatch, the last * takes one more character. Earlier ones need never be tried again. */
    const char *after_star = NULL, *taken = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            taken = text;
        } else if (tolower((unsigned char)*pattern) == tolower((unsigned char)*text)) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++taken;
        } else {
            return false;
        }
    }
    return !pattern[strspn(pattern, "*")];
}

/* The first `settled` bytes of the pattern are a path, in which a * is only a character. */
static void find_paths(struct strings *paths, const char *pattern, size_t settled)
{
    const char *star = strchr(pattern + settled, '*'), *start = star;
    if (!star) {
        if (file_access(pattern, F_OK) == 0)
            strings_add(paths, pattern);
        return;
    }
    while (start > pattern && start[-1] != '/')
        start--;
    const char *rest = strchrnul(star, '/');
    char *directory = mem_copy(pattern, (size_t)(start - pattern));
    char *wanted = mem_copy(start, (size_t)(rest - start));
    struct strings names = {0};
    file_list(*directory ? directory : ".", &names);
    for (uint32_t i = 0; i < names.count; i++) {
        char *path = text_format("%s%s%s", directory, names.items[i], rest);
        if (pattern_matches(wanted, names.items[i]))
            find_paths(paths, path, strlen(path) - strlen(rest));
        free(path);
    }
    strings_free(&names);
    free(wanted);
    free(directory);
}

void pattern_find_paths(struct strings *paths, const char *format, ...)
{
    char *pattern;
    FORMAT_INTO(pattern, format);
    find_paths(paths, pattern, 0);
    free(pattern);
}
