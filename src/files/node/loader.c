#include "files/node/loader.h"

#include <stdlib.h>
#include <string.h>

#include "base/elf.h"
#include "base/file.h"
#include "common/scratch.h"
#include "files/wire/ship.h"
#include "files/wire/stage.h"

const char *shipped_root(void)
{
    static char *root;
    if (!root)
        root = text_format("%s/%s", scratch_for_staging(), text_base_name(SHIPPED_ROOT));
    return root;
}

char *shipped_copies(const char *paths)
{
    struct buffer copies = {0};
    for (const char *at = paths; *at; at++) {
        put_text(&copies, *at == '/' && (at == paths || at[-1] == ':') ? shipped_root() : "");
        put_raw(&copies, at, 1);
    }
    return buffer_take(&copies);
}

char *shipped_join_copies(const struct strings *paths)
{
    char *joined = strings_join(paths, ":"), *copies = shipped_copies(joined);
    free(joined);
    return copies;
}

/* A process is named after the path that it executes. So a link gives the loader the program's name. */
static char *name_loader(const char *loader, const char *program)
{
    char *directory = text_format("%s/loader-%08x", scratch_for_staging(), text_hash(loader, strlen(loader)));
    char *link = text_format("%s/%s", directory, text_base_name(program));
    file_mkdir(directory, 0700);
    file_symlink(loader, link);
    char *named = file_find_program(link, "");
    free(directory);
    free(link);
    return named ? named : text_copy(loader);
}

static void add_options(struct strings *command, const struct ship_loading *loading)
{
    if (loading->preload.count) {
        strings_add(command, "--preload");
        strings_take(command, shipped_join_copies(&loading->preload));
    }
    if (loading->inhibit_rpath.count || loading->inhibit_own_rpath) {
        char *copies = shipped_join_copies(&loading->inhibit_rpath);
        strings_add(command, "--inhibit-rpath");
        /* The loader knows the program itself by the empty name. */
        strings_add_format(command, "%s%s", loading->inhibit_own_rpath ? ":" : "", copies);
        free(copies);
    }
}

struct strings loader_command(const struct ship_loading *loading, const char *library_path,
                              const char *program)
{
    struct strings command = {0};
    struct elf elf;
    if (!elf_read_path(program, &elf))
        return command;
    char *given =
        elf.interpreter ? text_format("%s%s%s", shipped_root(), loading->sysroot, elf.interpreter) : NULL;
    char *loader = given ? file_find_program(given, "") : NULL;
    if (loader) {
        strings_take(&command, name_loader(loader, program));
        strings_add(&command, loader);
        strings_add(&command, SHIP_LIBRARY_PATH);
        strings_add(&command, library_path);
        add_options(&command, loading);
    }
    free(loader);
    free(given);
    elf_free(&elf);
    return command;
}
