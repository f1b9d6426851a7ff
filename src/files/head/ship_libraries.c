#include "files/head/ship_libraries.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/cpu_type.h"
#include "base/file.h"
#include "base/sysroot.h"
#include "base/table.h"
#include "files/head/ship_extras.h"
#include "files/head/ship_files.h"
#include "files/head/ship_job.h"
#include "files/head/ship_order.h"
#include "files/head/stage_list.h"

enum { LARGEST_LOADER = 8 << 20 };

/* A GPU's driver must match the node's kernel, so the node's own is used. */
static bool is_portable(const char *name)
{
    return !text_starts(name, "libcuda.so") && !text_starts(name, "libnvidia-");
}

void program_read(struct program *program, bool from_sysroot)
{
    const struct strings *env = &program->app->env;
    program->search =
        (struct library_search){strings_value(env, "LD_LIBRARY_PATH"), strings_value(env, "LD_PRELOAD"),
                                LOADER_CACHE, is_portable, from_sysroot ? ship_job.sysroot : ""};
    libraries_free(&program->loads);
    program->loads = libraries_find(program->path, &program->search);
}

bool program_is_dynamic(const struct program *program)
{
    return program->loads.count && program->loads.items->elf.interpreter;
}

void program_free(struct program *program)
{
    free(program->path);
    libraries_free(&program->loads);
    strings_free(&program->extensions);
    strings_free(&program->directories);
    strings_free(&program->by_name);
    strings_free(&program->variables);
    strings_free(&program->preloaded);
    strings_free(&program->with_rpath);
}

/* Ships the file at the path by which it was found, and hands over the real path of that path's directory. */
static char *ship_at(const char *path)
{
    const char *name = text_base_name(path);
    char *given = mem_copy(path, (size_t)(name - path)), *directory = ship_file(NULL, given);
    char *real = directory ? ship_file(directory, name) : NULL;
    if (!real || file_access(real, R_OK) < 0) {
        ship_job_refuse(errno == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN,
                        text_format("--ship: cannot copy %s: %s", path, strerror(errno)));
        free(directory);
        directory = NULL;
    }
    free(real);
    free(given);
    return directory;
}

bool ship_at_its_path(const char *path)
{
    char *directory = ship_at(path);
    bool shipped = directory;
    free(directory);
    return shipped;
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
    static struct table known;
    const struct library *library = &program->loads.items[index];
    const char *name = text_base_name(library->path);
    char *directory = ship_at(library->path);
    if (!directory)
        return false;
    if (strpbrk(directory, ":;$ ") && (is_preloaded(program, library) || strpbrk(directory, ":;$"))) {
        ship_job_refuse(STATUS_CANNOT_RUN,
                        text_format("--ship: the loader cannot be told of the directory '%s', which "
                                    "holds %s; give it a plainer name",
                                    directory, name));
        free(directory);
        return false;
    }
    /* Python opens its extensions by their paths. */
    if (!strings_have(&program->extensions, library->name))
        strings_add_once(&program->directories, directory);
    if (is_preloaded(program, library))
        strings_add_format(&program->preloaded, "%s/%s", directory, name);
    else if (!strchr(library->name, '/'))
        strings_add_format(&program->by_name, "%s/%s", directory, name);
    if (has_absolute_rpath(&library->elf))
        strings_add_format(&program->with_rpath, "%s/%s", directory, name);

    struct strings plugins = {0};
    /* A tree may hold hundreds of programs, and its first has dealt with the library's plug-ins. */
    bool is_new = table_get_index(&known, table_key(library->path)) == NO_INDEX;
    table_set_index(&known, table_key(library->path), 0);
    char *home = is_new || program->reason != IN_A_TREE ? ship_file(directory, name) : NULL;
    if (home) {
        home[GREATER(text_base_name(home) - home - 1, 1)] = '\0';
        ship_extras(name, home, sysroot_holds(ship_job.sysroot, home) ? ship_job.sysroot : "", &plugins,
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
        return ship_job_refuse(STATUS_NOT_FOUND,
                               text_format("--ship: cannot find %s, which %s%s; %s", library->name,
                                           preloaded ? "LD_PRELOAD" : owner->path,
                                           preloaded ? " names" : " needs",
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
           ship_job_refuse(
               STATUS_NOT_FOUND,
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
            ? ship_at_its_path(path)
            : ship_job_refuse(STATUS_NOT_FOUND,
                              text_format("--ship: %s is for %s, and its loader %s is not %s%s; %s",
                                          program->path,
                                          cpu_type_name((struct cpu_type){elf->machine, elf->wide}),
                                          elf->interpreter, *ship_job.sysroot ? "in " : "on this host",
                                          ship_job.sysroot, "name the tree that holds it with --sysroot"));
    free(path);
    return shipped;
}

static void warn_of_missing(const struct program *program, const struct library *library)
{
    static bool warned;
    if (warned || library->path || !is_portable(library->name) || ship_job.plan->settings.quiet)
        return;
    warned = true;
    complain("warning: --ship: cannot find %s, which %s needs, so that file will not load", library->name,
             program->loads.items[library->needed_by].path);
}

bool ship_libraries(struct program *program, const struct ship_plugins *plugins)
{
    struct libraries *loads = &program->loads;
    if (!ship_loader(program))
        return false;
    if (program->opens_also)
        libraries_open(loads, &program->search, 0, &plugins->asked_for);
    size_t needed = program->reason == ASKED_FOR ? loads->count : 0;
    if (program->opens_also)
        libraries_open(loads, &program->search, 0, &plugins->in_trees);
    size_t named = loads->count;
    /* A plug-in may lack a library, as for hardware that the head has not. It then fails to load, as here. */
    libraries_open(loads, &program->search, 0, &program->extensions);
    for (size_t i = 1; i < loads->count; i++) {
        if (i >= needed && i < named)
            warn_of_missing(program, &loads->items[i]);
        if ((i < needed && !check_needed(program, &loads->items[i])) ||
            (loads->items[i].path && !ship_library(program, i)))
            return false;
    }
    return true;
}

/* glibc's loader has had the option since 2.33. musl's has it too, but not as one string. */
static bool takes_argv0(const struct program *program)
{
    static char *last_path;
    static bool last_answer;
    const struct elf *elf = &program->loads.items->elf;
    char *path = text_format("%s%s", program->search.sysroot, elf->interpreter);
    if (!last_path || !text_equal(path, last_path)) {
        struct buffer bytes = {0};
        char *real = ship_file(NULL, path);
        last_answer = real && file_read(real, &bytes, LARGEST_LOADER) &&
                      memmem(bytes.data, bytes.size, "argv0", sizeof "argv0");
        buffer_free(&bytes);
        free(real);
    }
    free(last_path);
    last_path = path;
    return last_answer;
}

bool ship_note_loading(const struct program *program, struct ship_loading *loading)
{
    char *problem = ship_order(&loading->library_path, &program->by_name);
    strings_add_all(&loading->preload, &program->preloaded);
    /* musl's loader lacks --inhibit-rpath, and prefers the library path anyway. */
    const struct elf *elf = program_is_dynamic(program) ? &program->loads.items->elf : NULL;
    if (elf && !libraries_uses_musl(elf)) {
        strings_add_all(&loading->inhibit_rpath, &program->with_rpath);
        loading->inhibit_own_rpath = has_absolute_rpath(elf);
    }
    loading->takes_argv0 = elf && takes_argv0(program);
    loading->sysroot = text_copy(program->search.sysroot);
    bool good =
        !problem || ship_job_refuse(STATUS_CANNOT_RUN, text_format("--ship: %s: %s", program->path, problem));
    free(problem);
    return good;
}
