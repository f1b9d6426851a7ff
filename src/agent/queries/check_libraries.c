#include "agent/queries/check_libraries.h"

#include "base/libraries.h"

void check_libraries_describe(const char *program, const struct strings *env,
                              bool (*add_up)(const char *path, uint64_t *sum), struct strings *cells)
{
    struct library_search search = {.library_path = strings_value(env, "LD_LIBRARY_PATH"),
                                    .cache = LOADER_CACHE};
    struct libraries found = libraries_find(program, &search);
    if (found.count && found.items->elf.interpreter && !libraries_has_loader(&found.items->elf, "")) {
        strings_add(cells, found.items->elf.interpreter);
        strings_add(cells, "");
    }
    for (size_t i = 1; i < found.count; i++) {
        uint64_t sum;
        strings_add(cells, found.items[i].name);
        if (found.items[i].path && add_up(found.items[i].path, &sum))
            strings_add_format(cells, "%016llx", (unsigned long long)sum);
        else
            strings_add(cells, "");
    }
    libraries_free(&found);
}
