/* Starts a rank's program from what --ship has sent. */
#include "files/node.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sysroot.h"
#include "common/scratch.h"
#include "common/script.h"
#include "files/node/loader.h"
#include "files/node/shipped_variables.h"
#include "files/node/stand_in.h"

static void replace_arguments(struct app *app)
{
    const struct strings *pairs = &app->ship.arguments;
    for (uint32_t i = 1; i < app->argv.count; i++)
        for (uint32_t pair = 0; pair + 1 < pairs->count; pair += 2) {
            if (!text_equal(app->argv.items[i], pairs->items[pair]))
                continue;
            free(app->argv.items[i]);
            app->argv.items[i] = text_format("%s%s", shipped_root(), pairs->items[pair + 1]);
        }
}

struct shipped shipped_begin(struct app *app, struct environment *env)
{
    /* The option replaces the variable, by which the program may open libraries of the node. */
    const char *own = strings_value(&env->entries, "LD_LIBRARY_PATH");
    char *copies = shipped_join_copies(&app->ship.loading.library_path);
    struct shipped shipped = {.library_path = text_format("%s%s%s", *copies ? copies : shipped_root(),
                                                          own && *own ? ":" : "", own ? own : "")};
    free(copies);
    replace_arguments(app);
    shipped_set_variables(&app->ship, env);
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
    if (!shipped->library_path || (*name != '/' && strchr(name, '/')))
        return NULL;
    if (*name == '/')
        return if_program(text_format("%s%s", shipped_root(), name));
    struct strings directories = {0};
    strings_split(&directories, app->path, ":");
    strings_split(&directories, path ? path : "", ":");
    char *found = NULL;
    for (uint32_t i = 0; i < directories.count && !found; i++)
        found = if_program(text_format("%s/%s/%s", shipped_root(), directories.items[i], name));
    strings_free(&directories);
    return found;
}

static bool was_sent(const char *path)
{
    char *real = file_realpath(path), *scratch = file_realpath(scratch_for_staging());
    bool sent = sysroot_holds(shipped_root(), path) || (real && scratch && sysroot_holds(scratch, real));
    free(real);
    free(scratch);
    return sent;
}

char *shipped_elf_file(const struct shipped *shipped, const char *path)
{
    char *real = shipped->library_path && was_sent(path) ? file_realpath(path) : NULL;
    char *elf = real ? if_program(stand_in_elf_path(real)) : NULL;
    free(elf ? real : NULL);
    return elf ? elf : real;
}

/* A staged script stays as it is, so its #! line is read here. */
static struct strings interpreter_command(const char *script)
{
    struct strings line = script_first_line(script), command = {0};
    char *copy = line.count && *line.items[0] == '/'
                     ? if_program(text_format("%s%s", shipped_root(), line.items[0]))
                     : NULL;
    if (copy) {
        strings_add(&command, copy);
        strings_take(&command, copy);
    }
    if (copy && line.count > 1)
        strings_add(&command, line.items[1]);
    strings_free(&line);
    return command;
}

char *shipped_choose_starter(struct shipped *shipped, const struct app *app, struct environment *env,
                             const char *path)
{
    if (!shipped->library_path || !was_sent(path))
        return NULL;
    if (app->ship.loading.library_path.count && strpbrk(shipped_root(), ":;$"))
        return text_format("the loader cannot be told of the directory '%s'; give --tmpdir a plainer name",
                           scratch_for_staging());
    if (app->ship.loading.preload.count)
        environment_unset(env, "LD_PRELOAD");
    struct strings command = loader_command(&app->ship.loading, shipped->library_path, path);
    if (!command.count)
        command = interpreter_command(path);
    if (!command.count)
        return NULL;
    shipped->starter = text_copy(command.items[0]);
    for (uint32_t i = 1; i < command.count; i++)
        strings_add(&shipped->argv, command.items[i]);
    /* A name with dashes would be taken for an option. */
    strings_add_format(&shipped->argv, "%s%s", *path == '-' ? "./" : "", path);
    for (uint32_t i = 1; i < app->argv.count; i++)
        strings_add(&shipped->argv, app->argv.items[i]);
    strings_free(&command);
    return NULL;
}

void shipped_free(struct shipped *shipped)
{
    free(shipped->library_path);
    free(shipped->starter);
    strings_free(&shipped->argv);
    *shipped = (struct shipped){0};
}
