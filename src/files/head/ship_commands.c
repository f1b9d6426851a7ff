#include "files/head/ship_commands.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "common/script.h"
#include "common/wrapper.h"
#include "files/head/share_exports.h"
#include "files/head/ship_job.h"
#include "files/head/ship_python.h"

struct program *programs_add(struct programs *programs, const struct app *app, const char *path)
{
    for (size_t i = ship_job.plan->app_count; i < programs->count; i++)
        if (text_equal(programs->items[i]->path, path))
            return programs->items[i];
    struct program *program = mem_new(1, sizeof *program);
    *program = (struct program){text_copy(path), app, .reason = NEEDED};
    return *APPEND(programs->items, programs->count) = program;
}

/* A sysroot's Python cannot be run to ask it, and the head's interpreters would not fit the nodes. */
static bool is_python(const char *path)
{
    return !*ship_job.sysroot && script_is_python(path);
}

static void take_python(struct program *program, struct shipped_python *python)
{
    free(program->path);
    program->path = python->executable;
    program->opens_also = true;
    strings_add_all(&program->extensions, &python->extensions);
    strings_free(&python->extensions);
}

/* On a node the interpreter is found by its name, in place of the shim that led to it here. */
static void add_python(struct programs *programs, const struct app *app, const char *path,
                       char *const *arguments, const char *wrapper)
{
    struct shipped_python python;
    if (!ship_python(app, path, arguments, wrapper, &python))
        return;
    if (!text_equal(python.executable, path))
        strings_take(&ship_job.notes.path, text_sibling(python.executable, "."));
    ship_job_replace_argument(path, python.executable);
    take_python(programs_add(programs, app, python.executable), &python);
}

/* A wrapper may name a venv by a relative path, as in .venv/bin/python. That name becomes a link to the copy.
 */
static void link_environment(const char *path)
{
    const char *name = text_base_name(path);
    size_t size = (size_t)(name - path);
    if (*path == '/' || size <= strlen("/bin/") || !text_starts(name - strlen("/bin/"), "/bin/") ||
        strstr(path, "../"))
        return;
    char *prefix = mem_copy(path, size - strlen("/bin/"));
    if (share_is_environment(prefix) && !text_equal(prefix, ".")) {
        strings_add(&ship_job.notes.links, prefix);
        strings_take(&ship_job.notes.links, ship_job_absolute(prefix));
    }
    free(prefix);
}

/* After `source ENV/bin/activate`, a bare name means that environment's. Handed over. */
static char *activated_python(const struct wrapper *wrapper, const struct wrapped *python)
{
    char *found = NULL;
    for (uint32_t i = 0; i < wrapper->scripts.count && !found && !strchr(python->argv.items[0], '/'); i++) {
        char *beside = text_sibling(wrapper->scripts.items[i], python->argv.items[0]);
        found = text_equal(text_base_name(wrapper->scripts.items[i]), "activate")
                    ? file_find_program(beside, "")
                    : NULL;
        free(beside);
    }
    return found ? found : text_copy(python->path);
}

static void add_wrapped_python(struct programs *programs, const struct app *app, struct wrapper *wrapper,
                               const struct wrapped *python)
{
    char *path = activated_python(wrapper, python), *activate = text_sibling(path, "activate");
    add_python(programs, app, path, python->argv.items + 1, buffer_text(&wrapper->text));
    if (!text_equal(path, python->path)) {
        char *absolute = ship_job_absolute(activate);
        ship_job_relocate(absolute);
        free(absolute);
    }
    link_environment(path);
    free(activate);
    free(path);
}

/* mpilite knows no other interpreter's files, so a node that has such a one keeps to its own. */
static void add_interpreter(struct programs *programs, const struct app *app, const char *script)
{
    struct strings line = script_first_line(script);
    char *interpreter =
        *ship_job.sysroot ? NULL : script_interpreter(script, strings_value(&app->env, "PATH"));
    if (interpreter && *interpreter == '/' && file_access(interpreter, X_OK) == 0) {
        if (!text_equal(line.items[0], interpreter) && file_access(line.items[0], X_OK) == 0)
            programs_add(programs, app, line.items[0])->yields = true;
        if (is_python(interpreter))
            add_python(programs, app, interpreter, (char *const[]){(char *)script, NULL}, NULL);
        else
            programs_add(programs, app, interpreter)->yields = !wrapper_is_shell(interpreter);
    }
    free(interpreter);
    strings_free(&line);
}

static bool is_system_tool(const struct app *app, const char *path)
{
    static const char *const directories[] = {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/"};
    bool tool = false;
    for (size_t i = 0; i < COUNT(directories); i++)
        tool |= text_starts(path, directories[i]);
    struct program program = {text_copy(path), app, .reason = NEEDED};
    if (tool)
        program_read(&program, false);
    for (size_t i = 1; i < program.loads.count; i++)
        tool &= !text_starts(program.loads.items[i].name, "libmpi");
    program_free(&program);
    return tool;
}

/* Under -wdir a relative path means another file than it does here. */
static bool is_wanted(const struct app *app, const char *path)
{
    return (*path == '/' || !*app->directory) && !is_system_tool(app, path);
}

static void add_started(struct programs *programs, const struct app *app, const char *path)
{
    char *source = ship_job_send_argument(app, path);
    if (source && file_access(source, X_OK) == 0)
        programs_add(programs, app, source)->opens_also = true;
    if (source)
        add_interpreter(programs, app, source);
    free(source);
}

static void follow(struct programs *programs, const struct program *program, const struct strings *argv)
{
    const struct app *app = program->app;
    struct wrapper wrapper = wrapper_read(program->path, argv, &app->env);
    add_interpreter(programs, app, program->path);
    for (uint32_t i = 0; i < wrapper.scripts.count; i++)
        if (!text_equal(wrapper.scripts.items[i], program->path) && is_wanted(app, wrapper.scripts.items[i]))
            add_started(programs, app, wrapper.scripts.items[i]);
    for (const struct wrapped *next = wrapper.programs; next < wrapper.programs + wrapper.count; next++) {
        if (is_python(next->path))
            add_wrapped_python(programs, app, &wrapper, next);
        else if (!text_equal(next->path, program->path) && is_wanted(app, next->path))
            add_started(programs, app, next->path);
    }
    wrapper_free(&wrapper);
}

void ship_commands_of_app(struct programs *programs, struct program *program)
{
    struct shipped_python python;
    if (!is_python(program->path))
        follow(programs, program, &program->app->argv);
    else if (ship_python(program->app, program->path, program->app->argv.items + 1, NULL, &python))
        take_python(program, &python);
}

void ship_commands_of(struct programs *programs, struct program *program)
{
    char *path = text_copy(program->path);
    if (is_python(path))
        add_python(programs, program->app, path, (char *const[]){NULL}, NULL);
    else
        follow(programs, program, &(struct strings){0});
    free(path);
}

void ship_shell_of(struct programs *programs, const struct program *script)
{
    char *interpreter = script_interpreter(script->path, strings_value(&script->app->env, "PATH"));
    if (interpreter && wrapper_is_shell(interpreter))
        add_interpreter(programs, script->app, script->path);
    free(interpreter);
}
