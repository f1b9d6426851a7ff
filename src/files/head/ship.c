#include "files/head/ship.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/libraries.h"
#include "base/sysroot.h"
#include "common/launch.h"
#include "files/head/ship_extras.h"
#include "files/head/ship_files.h"
#include "files/head/ship_order.h"
#include "files/head/stage_list.h"

struct program {
    char *path; /* on the head */
    struct library_search search;
    struct libraries loads; /* none for a script */
    /* For its notes. */
    struct strings directories, by_name, variables, preloaded, with_rpath;
};

static struct {
    const char *sysroot;
    struct strings also; /* the files of --ship-also */
    int status;
} ship;

static bool refuse(int status, char *message)
{
    complain("%s", message);
    free(message);
    ship.status = status;
    return false;
}

/* A GPU's driver must match the node's kernel, so the node's own is used. */
static bool is_portable(const char *name)
{
    return !text_starts(name, "libcuda.so") && !text_starts(name, "libnvidia-");
}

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

/* Renames the app's program, so that stage_list_add_programs or the keeper finds the copy. */
static bool place_program(const struct plan *plan, struct app *app, struct program *program)
{
    char **name = &app->argv.items[0];
    if (!(program->path = seek_program(app)))
        return refuse(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                      text_format("--ship: cannot run %s on this host: %s", *name, strerror(errno)));
    bool relative = !directory_is_rooted(app->directory) && **name != '/' && strchr(*name, '/');
    bool taken = name_is_taken(plan, app);
    if (relative && !taken)
        return true;
    free(*name);
    *name = text_copy(program->path);
    if (**name == '/' || (!*app->directory && !taken))
        return true;
    char *here = getcwd(NULL, 0);
    free(*name);
    *name = text_format("%s/%s", here ? here : ".", program->path);
    free(here);
    return true;
}

/* Ships the file at the path by which it was found, and hands over the real path of that path's directory. */
static char *ship_at(const char *path)
{
    const char *name = text_base_name(path);
    char *given = mem_copy(path, (size_t)(name - path)), *directory = ship_file(NULL, given);
    char *real = directory ? ship_file(directory, name) : NULL;
    if (!real || file_access(real, R_OK) < 0) {
        refuse(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
               text_format("--ship: cannot copy %s: %s", path, strerror(errno)));
        free(directory);
        directory = NULL;
    }
    free(real);
    free(given);
    return directory;
}

static bool ship_plainly(const char *path)
{
    char *directory = ship_at(path);
    bool shipped = directory;
    free(directory);
    return shipped;
}

static void add_once(struct strings *list, const char *text)
{
    if (!strings_have(list, text))
        strings_add(list, text);
}

/* Whether the loader would look in a directory of the node before the shipped ones. */
static bool has_absolute_rpath(const struct elf *elf)
{
    return elf->rpath && !elf->runpath && (*elf->rpath == '/' || strstr(elf->rpath, ":/"));
}

static bool is_preloaded(const struct program *program, const struct library *library)
{
    struct strings names = {0};
    strings_split(&names, program->search.preload ? program->search.preload : "", " :");
    bool preloaded = strings_have(&names, library->name);
    strings_free(&names);
    return preloaded;
}

/* Ships a library that was found. What it may open is added to the end of the program's list. */
static bool ship_library(struct program *program, size_t index)
{
    const struct library *library = &program->loads.items[index];
    const char *name = text_base_name(library->path);
    char *directory = ship_at(library->path);
    if (!directory)
        return false;
    if (strpbrk(directory, ":;$ ") && (is_preloaded(program, library) || strpbrk(directory, ":;$"))) {
        refuse(STATUS_CANNOT_RUN,
               text_format("--ship: the loader cannot be told of the directory '%s', which "
                           "holds %s; give it a plainer name",
                           directory, name));
        free(directory);
        return false;
    }
    add_once(&program->directories, directory);
    if (is_preloaded(program, library))
        strings_add_format(&program->preloaded, "%s/%s", directory, name);
    else if (!strchr(library->name, '/'))
        strings_add_format(&program->by_name, "%s/%s", directory, name);
    if (has_absolute_rpath(&library->elf))
        strings_add_format(&program->with_rpath, "%s/%s", directory, name);

    struct strings plugins = {0};
    char *home = ship_file(directory, name);
    if (home) {
        home[GREATER(text_base_name(home) - home - 1, 1)] = '\0';
        ship_extras(name, home, sysroot_holds(ship.sysroot, home) ? ship.sysroot : "", &plugins,
                    &program->variables);
    }
    libraries_open(&program->loads, &program->search, index, &plugins);
    strings_free(&plugins);
    free(home);
    free(directory);
    return true;
}

/* Whether a library that the program cannot start without will be found on the nodes. */
static bool check_needed(const struct program *program, const struct library *library)
{
    const struct library *owner = &program->loads.items[library->needed_by];
    bool preloaded = is_preloaded(program, library);
    if (!library->path && is_portable(library->name))
        return refuse(STATUS_NOT_FOUND,
                      text_format("--ship: cannot find %s, which %s%s; %s", library->name,
                                  preloaded ? "LD_PRELOAD" : owner->path, preloaded ? " names" : " needs",
                                  *program->search.sysroot
                                      ? "add it to the sysroot, or its directory to LD_LIBRARY_PATH"
                                      : "add its directory to LD_LIBRARY_PATH"));
    if (preloaded || !strchr(library->name, '/') || *library->name == '$' ||
        !strings_have(&owner->elf.needed, library->name))
        return true;
    /* The loader opens such a path as it stands, whatever it is told. */
    char *source = *library->name == '/' ? NULL : stage_list_source(library->name);
    bool staged = source;
    free(source);
    return staged ||
           refuse(STATUS_NOT_FOUND,
                  text_format("--ship: %s needs %s by that very path, which the nodes lack; link it with "
                              "-L and -l, or give the library a soname",
                              owner->path, library->name));
}

static bool ship_loader(struct program *program)
{
    const struct elf *elf = &program->loads.items->elf;
    char *path = text_format("%s%s", program->search.sysroot, elf->interpreter);
    bool shipped =
        libraries_has_loader(elf, program->search.sysroot)
            ? ship_plainly(path)
            : refuse(STATUS_NOT_FOUND,
                     text_format("--ship: %s is for %s, and its loader %s is not %s%s; %s", program->path,
                                 cpu_type_name((struct cpu_type){elf->machine, elf->wide}), elf->interpreter,
                                 *ship.sysroot ? "in " : "on this host", ship.sysroot,
                                 "name the tree that holds it with --sysroot"));
    free(path);
    return shipped;
}

static bool ship_libraries(struct program *program)
{
    struct libraries *loads = &program->loads;
    if (!ship_loader(program))
        return false;
    libraries_open(loads, &program->search, 0, &ship.also);
    /* A plug-in may lack a library, as for hardware that the head has not. It then fails to load, as here. */
    size_t needed = loads->count;
    for (size_t i = 1; i < loads->count; i++)
        if ((i < needed && !check_needed(program, &loads->items[i])) ||
            (loads->items[i].path && !ship_library(program, i)))
            return false;
    return true;
}

static void read_program(const struct app *app, struct program *program, bool from_sysroot)
{
    program->search = (struct library_search){strings_value(&app->env, "LD_LIBRARY_PATH"),
                                              strings_value(&app->env, "LD_PRELOAD"), LOADER_CACHE,
                                              is_portable, from_sysroot ? ship.sysroot : ""};
    libraries_free(&program->loads);
    program->loads = libraries_find(program->path, &program->search);
}

static bool is_dynamic(const struct program *program)
{
    return program->loads.count && program->loads.items->elf.interpreter;
}

/* In a job for two CPU types, the sysroot serves the programs whose loader it holds. */
static void read_programs(const struct plan *plan, struct program *programs)
{
    bool used = false;
    for (uint32_t i = 0; i < plan->app_count; i++) {
        read_program(&plan->apps[i], &programs[i], true);
        used |= *ship.sysroot && is_dynamic(&programs[i]) &&
                libraries_has_loader(&programs[i].loads.items->elf, ship.sysroot);
    }
    for (uint32_t i = 0; i < plan->app_count && used; i++)
        if (is_dynamic(&programs[i]) && !libraries_has_loader(&programs[i].loads.items->elf, ship.sysroot))
            read_program(&plan->apps[i], &programs[i], false);
}

/* A rank may spawn any of the job's programs, so it is told of the others' libraries after its own. */
static bool leave_notes(const struct plan *plan, struct program *programs, uint32_t own)
{
    struct ship_notes *notes = &plan->apps[own].ship;
    struct program *program = &programs[own];
    for (uint32_t turn = 0; turn < plan->app_count; turn++) {
        const struct program *next = &programs[(own + turn) % plan->app_count];
        for (uint32_t i = 0; i < next->directories.count; i++)
            add_once(&notes->library_path, next->directories.items[i]);
        for (uint32_t i = 0; i < next->variables.count; i++) {
            char *name = mem_copy(next->variables.items[i], strcspn(next->variables.items[i], "="));
            if (!strings_value(&notes->variables, name))
                strings_add(&notes->variables, next->variables.items[i]);
            free(name);
        }
    }
    char *problem = ship_order(&notes->library_path, &program->by_name);
    strings_add_all(&notes->preload, &program->preloaded);
    /* musl's loader lacks --inhibit-rpath, and prefers the library path anyway. */
    const struct elf *elf = is_dynamic(program) ? &program->loads.items->elf : NULL;
    if (elf && !libraries_uses_musl(elf)) {
        strings_add_all(&notes->inhibit_rpath, &program->with_rpath);
        notes->inhibit_own_rpath = has_absolute_rpath(elf);
    }
    notes->sysroot = text_copy(program->search.sysroot);
    bool good = !problem || refuse(STATUS_CANNOT_RUN, text_format("--ship: %s: %s", program->path, problem));
    free(problem);
    return good;
}

static bool ship_also(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->ship_also.count; i++) {
        const char *path = plan->ship_also.items[i];
        char *problem = ship_tree(path, &ship.also);
        if (problem) {
            refuse(STATUS_USAGE, text_format("--ship-also: %s", problem));
            free(problem);
            return false;
        }
        /* The program may open it by that relative path. */
        if (*path != '/' && !stage_list_add_beside(path))
            return false;
    }
    return true;
}

static bool ship_programs(struct plan *plan, struct program *programs)
{
    for (uint32_t i = 0; i < plan->app_count; i++)
        if (!place_program(plan, &plan->apps[i], &programs[i]))
            return false;
    if (!stage_list_add_programs(plan) || !ship_also(plan))
        return false;
    read_programs(plan, programs);
    for (uint32_t i = 0; i < plan->app_count; i++) {
        const char *name = plan->apps[i].argv.items[0];
        if ((*name == '/' && !ship_plainly(name)) ||
            (is_dynamic(&programs[i]) && !ship_libraries(&programs[i])))
            return false;
        const struct elf *elf = programs[i].loads.count ? &programs[i].loads.items->elf : &(struct elf){0};
        plan->cpus[i] = (struct cpu_type){elf->machine, elf->wide};
    }
    for (uint32_t i = 0; i < plan->app_count; i++)
        if (!leave_notes(plan, programs, i))
            return false;
    return true;
}

static bool choose_sysroot(const char *given)
{
    static char *real;
    struct stat status;
    if (given && (!(real = file_realpath(given)) || file_stat(real, &status) < 0 || !S_ISDIR(status.st_mode)))
        return refuse(STATUS_USAGE,
                      text_format("--sysroot: cannot use %s: %s", given, strerror(real ? ENOTDIR : errno)));
    ship.sysroot = real && real[1] ? real : "";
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
    if (!choose_sysroot(plan->sysroot) || !stage_list_add_given(plan))
        return STATUS_USAGE;
    ship_files_begin(ship.sysroot);
    plan->cpus = mem_new(plan->app_count, sizeof *plan->cpus);
    struct program *programs = mem_new(plan->app_count, sizeof *programs);
    bool good = ship_programs(plan, programs);
    for (struct program *program = programs; program < programs + plan->app_count; program++) {
        free(program->path);
        libraries_free(&program->loads);
        strings_free(&program->directories);
        strings_free(&program->by_name);
        strings_free(&program->variables);
        strings_free(&program->preloaded);
        strings_free(&program->with_rpath);
    }
    free(programs);
    strings_free(&ship.also);
    if (good && plan->settings.verbose)
        tell_of_files(plan->dry_run);
    return good ? 0 : ship.status ? ship.status : STATUS_USAGE;
}
