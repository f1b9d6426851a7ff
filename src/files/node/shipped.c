/* Runs what --ship has sent. */
#include "files/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/file.h"
#include "base/sysroot.h"
#include "common/environ.h"
#include "files/wire/ship.h"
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

static void unset(struct strings *env, const char *start)
{
    struct strings rest = {0};
    for (uint32_t i = 0; i < env->count; i++)
        if (!text_starts(env->items[i], start))
            strings_add(&rest, env->items[i]);
    strings_free(env);
    *env = rest;
}

static void obey_note(struct shipped *shipped, struct app *app, const char *note)
{
    size_t size = strcspn(note, "=");
    const char *paths = note + size + (note[size] == '=');
    char *name = mem_copy(note, size), *value = under_root(shipped->root, *paths ? paths : "/");
    if (!*name) {
        free(shipped->sysroot);
        shipped->sysroot = text_copy(value);
    } else if (text_equal(name, SHIP_LIBRARY_PATH)) {
        /* The option replaces the variable, by which the program may open libraries of the node. */
        const char *own = strings_value(&app->env, "LD_LIBRARY_PATH");
        free(shipped->library_path);
        shipped->library_path = text_format("%s%s%s", value, own && *own ? ":" : "", own ? own : "");
    } else if (*name == '-') {
        strings_add(&shipped->options, name);
        strings_add(&shipped->options, value);
    } else {
        char *start = text_format("%s=", name);
        unset(&app->env, start);
        strings_add_format(&app->env, "%s%s", start, *paths ? value : shipped->root);
        free(start);
    }
    free(name);
    free(value);
}

struct shipped shipped_read_notes(struct app *app)
{
    struct shipped shipped = {0};
    if (!strings_value(&app->env, SHIP_NOTE) || !strings_value(&app->env, SHIP_NOTE SHIP_LIBRARY_PATH))
        return shipped;
    struct strings notes = {0};
    for (uint32_t i = 0; i < app->env.count; i++)
        if (text_starts(app->env.items[i], SHIP_NOTE))
            strings_add(&notes, app->env.items[i] + strlen(SHIP_NOTE));
    unset(&app->env, SHIP_NOTE);
    shipped.scratch = scratch_directory();
    shipped.root = text_format("%s/%s", shipped.scratch, text_base_name(SHIPPED_ROOT));
    strings_add(&notes, "MPILITE_SHIP_ROOT=");
    for (uint32_t i = 0; i < notes.count; i++)
        obey_note(&shipped, app, notes.items[i]);
    /* Open MPI does not start without it. */
    if (!strings_value(&app->env, "HOME"))
        strings_add_format(&app->env, "HOME=%s", shipped.scratch);
    strings_free(&notes);
    return shipped;
}

/* Takes the path, and returns it if a program lies there. */
static char *if_program(char *path)
{
    char *found = file_find_program(path, "");
    free(path);
    return found;
}

char *shipped_find_program(const struct shipped *shipped, const struct app *app)
{
    const char *name = app->argv.items[0], *path = strings_value(&app->env, "PATH");
    if (!shipped->root || (*name != '/' && strchr(name, '/')))
        return NULL;
    if (text_starts(name, SHIP_STAGED "/"))
        return if_program(text_format("%s/work%s", shipped->scratch, name + strlen(SHIP_STAGED)));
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

static void use_loader(struct shipped *shipped, struct app *app, const char *loader, const char *path)
{
    struct strings *argv = &shipped->argv;
    strings_add(argv, loader);
    strings_add(argv, SHIP_LIBRARY_PATH);
    strings_add(argv, shipped->library_path);
    strings_add_all(argv, &shipped->options);
    /* The loader would take a name with dashes for an option. */
    strings_add_format(argv, "%s%s", *path == '-' ? "./" : "", path);
    for (uint32_t i = 1; i < app->argv.count; i++)
        strings_add(argv, app->argv.items[i]);
    if (strings_have(&shipped->options, "--preload"))
        unset(&app->env, "LD_PRELOAD=");
}

char *shipped_choose_loader(struct shipped *shipped, struct app *app, const char *path)
{
    struct elf elf;
    if (!shipped->root || !elf_read_path(path, &elf))
        return NULL;
    char *error = NULL;
    char *given = elf.interpreter ? text_format("%s%s", shipped->sysroot, elf.interpreter) : NULL;
    char *loader = given && was_sent(shipped, path) ? file_find_program(given, "") : NULL;
    if (loader && strpbrk(shipped->root, ":;$")) {
        error = text_format("the loader cannot be told of the directory '%s'; set TMPDIR on that node to a "
                            "plainer name",
                            shipped->scratch);
    } else if (loader) {
        shipped->loader = name_loader(loader, path, shipped->scratch);
        use_loader(shipped, app, loader, path);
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
    free(shipped->sysroot);
    free(shipped->library_path);
    free(shipped->loader);
    strings_free(&shipped->options);
    strings_free(&shipped->argv);
    *shipped = (struct shipped){0};
}
