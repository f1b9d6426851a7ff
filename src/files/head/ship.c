#include "files/head/ship.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "common/launch.h"
#include "common/script.h"
#include "files/head/ship_commands.h"
#include "files/head/ship_files.h"
#include "files/head/ship_job.h"
#include "files/head/ship_locale.h"
#include "files/head/stage_list.h"

static struct {
    struct programs programs;
    struct ship_plugins plugins;
} ship;

/*
 * The program's path here, or NULL with errno. Under -wdir, or if it is not here, a staged file may be
 * meant.
 */
static char *seek_program(const struct app *app)
{
    const char *name = app->argv.items[0];
    bool relative = *name != '/' && strchr(name, '/');
    char *path = relative && *app->directory ? NULL : launch_find_program(app, &app->env);
    if (path || *name == '/' || (!*app->directory && errno != ENOENT))
        return path;
    char *there = text_format("%s/%s", *app->directory ? app->directory : ".", name);
    launch_expand_home(&there);
    char *source = *there == '/' ? text_copy(there) : stage_list_source(there);
    errno = ENOENT;
    path = source ? file_find_program(source, "") : NULL;
    int error = errno;
    free(source);
    free(there);
    errno = error;
    return path;
}

/* Whether an app's program would arrive in the staged directory under a name that another file may have. */
static bool name_is_taken(const struct plan *plan, const struct app *app)
{
    const char *path = app->argv.items[0];
    char *source = stage_list_source(text_base_name(path));
    bool taken = source;
    free(source);
    for (const struct app *other = plan->apps; other < app; other++)
        taken |= !text_equal(other->argv.items[0], path) &&
                 text_equal(text_base_name(other->argv.items[0]), text_base_name(path));
    return taken && !*app->directory;
}

/* Renames the app's program, so that stage_list_add_program or the keeper finds the copy. */
static void place_program(const struct plan *plan, struct app *app, const struct program *program)
{
    char **name = &app->argv.items[0];
    bool relative = !directory_is_rooted(app->directory) && **name != '/' && strchr(*name, '/');
    /* A script looks for files beside itself, so it keeps its place among the staged ones. */
    struct strings line =
        relative && !*app->directory ? script_first_line(program->path) : (struct strings){0};
    bool is_script = line.count;
    strings_free(&line);
    if (is_script && !strstr(*name, "../") && file_access(*name, F_OK) == 0) {
        ship_job_stage(app, *name, NULL);
        return;
    }
    bool taken = is_script || name_is_taken(plan, app);
    if (relative && !taken)
        return;
    free(*name);
    *name = !*app->directory && !taken ? text_copy(program->path) : ship_job_absolute(program->path);
}

static bool find_apps(const struct plan *plan)
{
    for (const struct app *app = plan->apps; app < plan->apps + plan->app_count; app++) {
        char *path = seek_program(app);
        if (!path)
            return ship_job_refuse(
                errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                text_format("--ship: cannot run %s on this host: %s", app->argv.items[0], strerror(errno)));
        struct program *program = programs_add(&ship.programs, app, path);
        program->reason = ASKED_FOR;
        program->opens_also = true;
        free(path);
    }
    return true;
}

/* A Python finds its library from its own path, so it runs in the shipped root wherever it lies. */
static bool place_apps(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->app_count; i++)
        if (!script_is_python(ship.programs.items[i]->path))
            place_program(plan, &plan->apps[i], ship.programs.items[i]);
    for (uint32_t i = 0; i < plan->app_count; i++)
        if (!script_is_python(ship.programs.items[i]->path) && !stage_list_add_program(&plan->apps[i]))
            return false;
    return true;
}

/* The modules in a relative directory of PYTHONPATH are shipped at their absolute paths. */
static void root_python_path(struct app *app)
{
    const char *given = ship_job.notes.python_sites.count ? strings_value(&app->env, "PYTHONPATH") : NULL;
    struct strings directories = {0};
    struct buffer more = {0};
    strings_split(&directories, given ? given : "", ":");
    for (uint32_t i = 0; i < directories.count; i++) {
        char *real = *directories.items[i] == '/' ? NULL : file_realpath(directories.items[i]);
        if (real)
            put_format(&more, ":%s", real);
        free(real);
    }
    if (more.size)
        strings_add_format(&app->env, "PYTHONPATH=%s%s", given, buffer_text(&more));
    buffer_free(&more);
    strings_free(&directories);
}

static bool follow_apps(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->app_count && !ship_job.status; i++) {
        char **name = &plan->apps[i].argv.items[0];
        struct program *program = ship.programs.items[i];
        bool is_python = script_is_python(program->path);
        ship_commands_of_app(&ship.programs, program);
        if (is_python) {
            free(*name);
            *name = ship_job_absolute(program->path);
        }
        ship_locales(&plan->apps[i]);
        root_python_path(&plan->apps[i]);
    }
    return !ship_job.status;
}

/* A shared library may name a loader too. */
static bool is_program(const char *path)
{
    struct elf elf;
    if (strstr(text_base_name(path), ".so") || file_access(path, X_OK) < 0)
        return false;
    bool is_elf = elf_read_path(path, &elf), program = is_elf && elf.interpreter && !elf.soname;
    struct strings line = is_elf ? (struct strings){0} : script_first_line(path);
    program |= line.count > 0;
    strings_free(&line);
    if (is_elf)
        elf_free(&elf);
    return program;
}

static void sort_also(const struct app *app, const char *path, const struct strings *files)
{
    for (uint32_t i = 0; i < files->count; i++) {
        bool asked_for = text_equal(files->items[i], path);
        if (!is_program(files->items[i])) {
            strings_add(asked_for ? &ship.plugins.asked_for : &ship.plugins.in_trees, files->items[i]);
            continue;
        }
        struct program *program = programs_add(&ship.programs, app, files->items[i]);
        program->opens_also |= asked_for;
        program->reason = program->opens_also ? ASKED_FOR : IN_A_TREE;
    }
}

/* A bare name that is no file here may be a program in PATH, or a module of Python. */
static bool ship_one_also(const struct app *app, const char *given)
{
    bool is_name = !strchr(given, '/') && file_access(given, F_OK) < 0;
    const char *search = strings_value(&app->env, "PATH");
    char *path = is_name ? file_find_program(given, search ? search : "/usr/bin") : text_copy(given);
    if (is_name)
        strings_add(&ship_job.unknown_names, given);
    if (!path)
        return true;
    strings_add(&ship_job.known_names, given);
    struct strings files = {0};
    char *problem = ship_tree(path, &files), *absolute = ship_job_absolute(path);
    if (problem)
        ship_job_refuse(STATUS_USAGE, text_format("--ship-also: %s", problem));
    /* The program may open it by that relative path. */
    bool good = !problem && (*path == '/' || stage_list_add_beside(path));
    ship_job_note_tree(absolute);
    sort_also(app, path, &files);
    strings_free(&files);
    free(absolute);
    free(problem);
    free(path);
    return good;
}

static bool ship_also(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->ship_also.count; i++)
        if (!ship_one_also(plan->apps, plan->ship_also.items[i]))
            return false;
    ship_job.given_count = stage_list()->count;
    /* Each script of a large tree would start a Python to ask it. */
    for (size_t i = plan->app_count, count = ship.programs.count; i < count; i++)
        if (ship.programs.items[i]->reason == ASKED_FOR)
            ship_commands_of(&ship.programs, ship.programs.items[i]);
        else
            ship_shell_of(&ship.programs, ship.programs.items[i]);
    return !ship_job.status;
}

static bool all_names_are_known(void)
{
    for (uint32_t i = 0; i < ship_job.unknown_names.count; i++)
        if (!strings_have(&ship_job.known_names, ship_job.unknown_names.items[i]))
            return ship_job_refuse(STATUS_USAGE,
                                   text_format("--ship-also: cannot copy %s: %s",
                                               ship_job.unknown_names.items[i], strerror(ENOENT)));
    return true;
}

static bool has_loader(const struct program *program, const char *sysroot)
{
    return program_is_dynamic(program) && libraries_has_loader(&program->loads.items->elf, sysroot);
}

/* In a job for two CPU types, the sysroot serves the programs whose loader it holds. */
static void read_programs(void)
{
    bool used = false;
    for (size_t i = 0; i < ship.programs.count; i++) {
        program_read(ship.programs.items[i], true);
        used |= *ship_job.sysroot && has_loader(ship.programs.items[i], ship_job.sysroot);
    }
    for (size_t i = 0; i < ship.programs.count && used; i++)
        if (!has_loader(ship.programs.items[i], ship_job.sysroot))
            program_read(ship.programs.items[i], false);
}

/* Lists a program that others may start, by its copy in the shipped root. */
static bool note_program(const struct program *program, bool is_app)
{
    struct ship_notes *notes = &ship_job.notes;
    char *staged = is_app ? NULL : stage_list_copy_of(program->path);
    struct ship_program *noted = APPEND(notes->programs, notes->program_count);
    *noted = (struct ship_program){ship_job_absolute(program->path), staged, is_app, program->yields, {0}};
    strings_add_all(&noted->loading.library_path, &program->directories);
    if (!program->loads.count && !program->yields)
        ship_job_relocate(noted->path);
    return ship_at_its_path(noted->path) && ship_note_loading(program, &noted->loading);
}

static bool ship_programs(struct plan *plan)
{
    read_programs();
    for (size_t i = 0; i < ship.programs.count; i++) {
        struct program *program = ship.programs.items[i];
        bool loads = program->reason == ASKED_FOR ? program_is_dynamic(program)
                                                  : has_loader(program, program->search.sysroot);
        if (loads && !ship_libraries(program, &ship.plugins))
            return false;
    }
    for (size_t i = 0; i < ship.programs.count; i++) {
        const struct program *program = ship.programs.items[i];
        bool is_app = i < plan->app_count;
        if ((!is_app || *plan->apps[i].argv.items[0] == '/') && !note_program(program, is_app))
            return false;
        const struct elf *elf = program->loads.count ? &program->loads.items->elf : &(struct elf){0};
        if (is_app)
            plan->cpus[i] = (struct cpu_type){elf->machine, elf->wide};
    }
    return true;
}

/* A rank may spawn any of the job's programs, so it is told of the others' libraries after its own. */
static bool leave_notes(struct app *app, size_t own)
{
    struct ship_notes *notes = &app->ship;
    *notes = ship_notes_copy(&ship_job.notes);
    free(notes->loading.sysroot);
    for (size_t turn = 0; turn < ship.programs.count; turn++) {
        const struct program *next = ship.programs.items[(own + turn) % ship.programs.count];
        for (uint32_t i = 0; i < next->directories.count; i++)
            strings_add_once(&notes->loading.library_path, next->directories.items[i]);
        for (uint32_t i = 0; i < next->variables.count; i++) {
            char *name = mem_copy(next->variables.items[i], strcspn(next->variables.items[i], "="));
            if (!strings_value(&notes->variables, name))
                strings_add(&notes->variables, next->variables.items[i]);
            free(name);
        }
    }
    return ship_note_loading(ship.programs.items[own], &notes->loading);
}

static bool choose_sysroot(const char *given)
{
    static char *real;
    struct stat status;
    if (given && (!(real = file_realpath(given)) || file_stat(real, &status) < 0 || !S_ISDIR(status.st_mode)))
        return ship_job_refuse(STATUS_USAGE, text_format("--sysroot: cannot use %s: %s", given,
                                                         strerror(real ? ENOTDIR : errno)));
    ship_job.sysroot = real && real[1] ? real : "";
    return true;
}

/* For -v. With --dry-run it names each file. */
static void tell_of_files(bool each)
{
    const struct stage_list *list = stage_list();
    size_t files = 0;
    for (const struct staged_entry *entry = list->entries; entry < list->entries + list->count; entry++) {
        files += entry->kind == STAGE_FILE;
        if (entry->kind == STAGE_FILE && each)
            complain("--ship: %s", entry->source);
    }
    complain("--ship: %zu files, %.1f MiB", files, (double)list->bytes / (1 << 20));
}

int ship_build(struct plan *plan)
{
    ship_job.plan = plan;
    if (!choose_sysroot(plan->sysroot) || !stage_list_add_given(plan))
        return STATUS_USAGE;
    ship_files_begin(ship_job.sysroot);
    plan->cpus = mem_new(plan->app_count, sizeof *plan->cpus);
    bool good = find_apps(plan) && place_apps(plan) && ship_also(plan) && follow_apps(plan) &&
                all_names_are_known() && ship_programs(plan);
    for (uint32_t i = 0; i < plan->app_count && good; i++)
        good = leave_notes(&plan->apps[i], i);
    for (size_t i = 0; i < ship.programs.count; i++) {
        program_free(ship.programs.items[i]);
        free(ship.programs.items[i]);
    }
    ship.programs.count = 0;
    strings_free(&ship.plugins.asked_for);
    strings_free(&ship.plugins.in_trees);
    ship_notes_free(&ship_job.notes);
    if (good && plan->settings.verbose)
        tell_of_files(plan->dry_run);
    return good ? 0 : ship_job.status ? ship_job.status : STATUS_USAGE;
}
