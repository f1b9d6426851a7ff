#include "files/wire/ship.h"

#include <stdlib.h>
#include <string.h>

#include "base/proc.h"

void wire_node_paths(struct wire wire, struct node_paths *paths)
{
    wire_strings(wire, &paths->staged);
    wire_strings(wire, &paths->shipped);
}

void node_paths_free(struct node_paths *paths)
{
    strings_free(&paths->staged);
    strings_free(&paths->shipped);
}

/* If the path lies in one of the directories, the rest of it from its slash on. Otherwise NULL. */
static const char *within(const struct strings *directories, const char *path)
{
    for (uint32_t i = 0; i < directories->count; i++) {
        size_t size = strlen(directories->items[i]);
        if (text_starts(path, directories->items[i]) && (!path[size] || path[size] == '/'))
            return path + size;
    }
    return NULL;
}

/* Takes the text over. */
static void replace(char **field, char *text)
{
    free(*field);
    *field = text;
}

/* A shipped rank's /proc/self/exe leads to the loader, which in musl is the C library. */
static bool means_the_caller(const struct node_paths *paths, const char *name)
{
    const char *file = text_base_name(name);
    if (within(&paths->shipped, name))
        return text_starts(file, "ld-") || text_equal(file, "libc.so");
    return paths->shipped.count && text_equal(name, PROC_OWN_FILE);
}

static void take_callers_program(const struct app *caller, struct app *app)
{
    const char *own = caller->argv.items[0];
    bool in_directory = !caller->program_is_staged && *own != '/' && strchr(own, '/');
    app->program_is_staged =
        caller->program_is_staged || (in_directory && !directory_is_rooted(caller->directory));
    replace(&app->argv.items[0], in_directory && *caller->directory
                                     ? text_format("%s/%s", caller->directory, own)
                                     : text_copy(own));
}

void node_paths_translate(const struct node_paths *paths, const struct app *caller, struct app *app)
{
    char **name = &app->argv.items[0];
    const char *shipped = within(&paths->shipped, *name), *staged = within(&paths->staged, *name);
    const char *directory = within(&paths->staged, app->directory);
    if (means_the_caller(paths, *name)) {
        take_callers_program(caller, app);
    } else if (shipped || staged) {
        /* A keeper seeks an absolute name in its shipped root first. */
        app->program_is_staged = staged;
        replace(name, shipped ? text_copy(shipped) : text_format(".%s", staged));
    }
    if (paths->staged.count) {
        const char *work = paths->staged.items[paths->staged.count - 1];
        replace(&app->callers_stage, mem_copy(work, (size_t)(text_base_name(work) - work - 1)));
    }
    if (directory) {
        app->directory_is_staged = true;
        replace(&app->directory, text_format(".%s", directory));
    }
}
