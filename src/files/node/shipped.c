/* Runs what --ship has sent. */
#include "files/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/file.h"
#include "base/sysroot.h"
#include "files/wire/stage.h"

/* The directory that holds both the staged directory and the shipped root. Handed over. */
static char *scratch_directory(void)
{
    char *work = text_copy("");
    stage_resolve(&work);
    /* It is now SCRATCH/work/. */
    for (int i = 0; i < 2 && strchr(work, '/'); i++)
        *strrchr(work, '/') = '\0';
    return work;
}

/* Puts the root before each absolute path of a list. Handed over. */
static char *under_root(const char *root, const char *paths)
{
    struct buffer copies = {0};
    for (const char *at = paths; *at; at++) {
        put_text(&copies, *at == '/' && (at == paths || at[-1] == ':') ? root : "");
        put_raw(&copies, at, 1);
    }
    return buffer_take(&copies);
}

/* The copies of these paths, joined by ':'. Handed over. */
static char *copies_of(const struct shipped *shipped, const struct strings *paths)
{
    char *joined = strings_join(paths, ":"), *copies = under_root(shipped->root, joined);
    free(joined);
    return copies;
}

struct shipped shipped_begin(const struct app *app, struct environment *env)
{
    struct shipped shipped = {.scratch = scratch_directory()};
    shipped.root = text_format("%s/%s", shipped.scratch, text_base_name(SHIPPED_ROOT));
    /* The option replaces the variable, by which the program may open libraries of the node. */
    const char *own = strings_value(&env->entries, "LD_LIBRARY_PATH");
    char *copies = copies_of(&shipped, &app->ship.library_path);
    shipped.library_path =
        text_format("%s%s%s", *copies ? copies : shipped.root, own && *own ? ":" : "", own ? own : "");
    free(copies);
    for (uint32_t i = 0; i < app->ship.variables.count; i++) {
        const char *entry = app->ship.variables.items[i], *paths = strchrnul(entry, '=');
        char *value = *paths && paths[1] ? under_root(shipped.root, paths + 1) : text_copy(shipped.root);
        environment_set(env, ORIGIN_FORCED, "%.*s=%s", (int)(paths - entry), entry, value);
        free(value);
    }
    environment_set(env, ORIGIN_FORCED, "MPILITE_SHIP_ROOT=%s", shipped.root);
    /* Open MPI does not start without it. */
    if (!strings_value(&env->entries, "HOME"))
        environment_set(env, ORIGIN_NODE, "HOME=%s", shipped.scratch);
    return shipped;
}

/* Takes the path, and returns it if a program lies there. */
static char *if_program(char *path)
{
    char *found = file_find_program(path, "");
    free(path);
    return found;
}

char *shipped_find_program(const struct shipped *shipped, const struct app *app,
                           const struct environment *env)
{
    const char *name = app->argv.items[0], *path = strings_value(&env->entries, "PATH");
    if (!shipped->root || (*name != '/' && strchr(name, '/')))
        return NULL;
    if (*name == '/')
        return if_program(text_format("%s%s", shipped->root, name));
    struct strings directories = {0};
    strings_split(&directories, app->path, ":");
    strings_split(&directories, path ? path : "", ":");
    char *found = NULL;
    for (uint32_t i = 0; i < directories.count && !found; i++)
        found = if_program(text_format("%s/%s/%s", shipped->root, directories.items[i], name));
    strings_free(&directories);
    return found;
}

static bool was_sent(const struct shipped *shipped, const char *path)
{
    char *real = file_realpath(path), *scratch = file_realpath(shipped->scratch);
    bool sent = sysroot_holds(shipped->root, path) || (real && scratch && sysroot_holds(scratch, real));
    free(real);
    free(scratch);
    return sent;
}

/* A process is named after the path that it executes. So a link gives the loader the program's name. */
static char *name_loader(const char *loader, const char *program, const char *scratch)
{
    char *directory = text_format("%s/loader", scratch);
    char *link = text_format("%s/%s", directory, text_base_name(program));
    file_mkdir(directory, 0700);
    file_unlink(link);
    bool made = file_symlink(loader, link) == 0;
    free(directory);
    if (made)
        return link;
    free(link);
    return text_copy(loader);
}

static void use_loader(struct shipped *shipped, const struct app *app, const char *loader, const char *path)
{
    struct strings *argv = &shipped->argv;
    strings_add(argv, loader);
    strings_add(argv, SHIP_LIBRARY_PATH);
    strings_add(argv, shipped->library_path);
    if (app->ship.preload.count) {
        strings_add(argv, "--preload");
        strings_take(argv, copies_of(shipped, &app->ship.preload));
    }
    if (app->ship.inhibit_rpath.count || app->ship.inhibit_own_rpath) {
        char *copies = copies_of(shipped, &app->ship.inhibit_rpath);
        strings_add(argv, "--inhibit-rpath");
        /* The loader knows the program itself by the empty name. */
        strings_add_format(argv, "%s%s", app->ship.inhibit_own_rpath ? ":" : "", copies);
        free(copies);
    }
    /* The loader would take a name with dashes for an option. */
    strings_add_format(argv, "%s%s", *path == '-' ? "./" : "", path);
    for (uint32_t i = 1; i < app->argv.count; i++)
        strings_add(argv, app->argv.items[i]);
}

char *shipped_choose_loader(struct shipped *shipped, const struct app *app, struct environment *env,
                            const char *path)
{
    struct elf elf;
    if (!shipped->root || !elf_read_path(path, &elf))
        return NULL;
    char *error = NULL;
    char *given =
        elf.interpreter ? text_format("%s%s%s", shipped->root, app->ship.sysroot, elf.interpreter) : NULL;
    char *loader = given && was_sent(shipped, path) ? file_find_program(given, "") : NULL;
    if (loader && strpbrk(shipped->root, ":;$")) {
        error = text_format("the loader cannot be told of the directory '%s'; set TMPDIR on that node to a "
                            "plainer name",
                            shipped->scratch);
    } else if (loader) {
        shipped->loader = name_loader(loader, path, shipped->scratch);
        use_loader(shipped, app, loader, path);
        if (app->ship.preload.count)
            environment_unset(env, "LD_PRELOAD");
    }
    free(loader);
    free(given);
    elf_free(&elf);
    return error;
}

void shipped_free(struct shipped *shipped)
{
    free(shipped->scratch);
    free(shipped->root);
    free(shipped->library_path);
    free(shipped->loader);
    strings_free(&shipped->argv);
    *shipped = (struct shipped){0};
}
