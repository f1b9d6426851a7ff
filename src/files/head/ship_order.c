#include "files/head/ship_order.h"

#include <stdlib.h>
#include <string.h>

#include "files/head/ship_files.h"

static bool lies_in(const char *path, const char *directory)
{
    return text_starts(path, directory) && path + strlen(directory) + 1 == text_base_name(path);
}

static bool holds_another(const char *directory, const char *library)
{
    const char *name = text_base_name(library);
    if (lies_in(library, directory) || !ship_file_is_listed(directory, name))
        return false;
    char *own = ship_file(NULL, library), *other = ship_file(directory, name);
    bool differs = own && other && !text_equal(own, other);
    free(own);
    free(other);
    return differs;
}

/* A library that this directory would hide if it came next, or NULL. */
static const char *hidden_by(const char *directory, const struct strings *sorted,
                             const struct strings *libraries)
{
    for (uint32_t i = 0; i < libraries->count; i++) {
        bool found = false;
        for (uint32_t n = 0; n < sorted->count; n++)
            found |= lies_in(libraries->items[i], sorted->items[n]);
        if (!found && holds_another(directory, libraries->items[i]))
            return libraries->items[i];
    }
    return NULL;
}

char *ship_order(struct strings *directories, const struct strings *libraries)
{
    struct strings sorted = {0};
    const char *hider = NULL, *hidden = NULL;
    while (sorted.count < directories->count && !hidden) {
        for (uint32_t i = 0; i < directories->count; i++) {
            if (strings_have(&sorted, directories->items[i]))
                continue;
            hider = directories->items[i];
            if (!(hidden = hidden_by(hider, &sorted, libraries)))
                break;
        }
        strings_add(&sorted, hider);
    }
    char *error =
        hidden ? text_format("on a node, %s/%s would be loaded in place of %s; move one of the two to a "
                             "directory of its own",
                             hider, text_base_name(hidden), hidden)
               : NULL;
    strings_free(directories);
    *directories = sorted;
    return error;
}
