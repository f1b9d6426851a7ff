/* Makes the shipped root fit for use at its place on this node. */
#include "files/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/cpu_type.h"
#include "base/elf.h"
#include "base/file.h"
#include "base/libraries.h"
#include "common/scratch.h"
#include "common/script.h"
#include "files/node/loader.h"
#include "files/node/stand_in.h"

enum { LARGEST_TEXT = 16 << 20 };

static bool fits_this_cpu(const char *path)
{
    struct elf elf;
    struct utsname system;
    if (!elf_read_path(path, &elf))
        return true;
    bool fits =
        uname(&system) < 0 || cpu_type_runs_on((struct cpu_type){elf.machine, elf.wide}, system.machine);
    elf_free(&elf);
    return fits;
}

/* Without its copy, the node's own program of that name is found. */
static void drop_if_unfit(const struct ship_program *program)
{
    char *copy = shipped_copies(program->path);
    if (!program->is_app &&
        (!fits_this_cpu(copy) || (program->yields && file_access(program->path, X_OK) == 0)))
        file_unlink(copy);
    free(copy);
}

static bool make_stand_in(const struct ship_program *program, const char *copy, const char *others)
{
    char *own = shipped_join_copies(&program->loading.library_path), *real = file_realpath(copy);
    char *library_path = text_format("%s:%s", *own ? own : shipped_root(), *others ? others : shipped_root());
    struct strings command =
        real ? loader_command(&program->loading, library_path, copy) : (struct strings){0};
    bool made = !command.count || stand_in_make(real, &command, program->loading.takes_argv0);
    if (made && real && !program->loading.takes_argv0) {
        char *elf = stand_in_elf_path(real), *beside_name = stand_in_elf_path(copy);
        if (file_access(elf, F_OK) == 0)
            file_symlink(elf, beside_name);
        free(beside_name);
        free(elf);
    }
    strings_free(&command);
    free(library_path);
    free(real);
    free(own);
    return made;
}

/* An MPI program must not get the node's own library, which may be another version. */
static bool runs_as_it_is(const char *path)
{
    struct strings line = script_first_line(path);
    struct libraries loads = libraries_find(path, &(struct library_search){.cache = LOADER_CACHE});
    bool runs = !line.count || file_access(line.items[0], X_OK) == 0;
    if (loads.count && loads.items->elf.interpreter)
        runs = libraries_has_loader(&loads.items->elf, "");
    for (size_t i = 1; i < loads.count; i++)
        runs &= loads.items[i].path && !text_starts(loads.items[i].name, "libmpi");
    libraries_free(&loads);
    strings_free(&line);
    return runs;
}

/* A link, and not a changed file: a rank's chmod would make that a result, which replaces the user's own. */
static bool link_staged(const char *name, const char *copy)
{
    char *path = text_copy(name);
    stage_resolve(&path);
    bool done = runs_as_it_is(path) || file_access(copy, X_OK) < 0 || file_unlink(path) < 0 ||
                file_symlink(copy, path) == 0;
    free(path);
    return done;
}

/* With an old loader a stand-in would change argv[0], so an app's own program gets none. */
static bool is_started_directly(const struct ship_notes *notes, const struct ship_program *program)
{
    for (uint32_t i = 0; i < notes->program_count && !program->loading.takes_argv0; i++)
        if (notes->programs[i].is_app && text_equal(notes->programs[i].path, program->path))
            return true;
    return false;
}

/* Puts the root before the path at the start of a text, if its copy is there. Returns the path's size. */
static size_t put_path(struct buffer *out, const char *text, const char *ends)
{
    size_t size = strcspn(text, ends);
    char *copy = text_format("%s%.*s", shipped_root(), (int)size, text);
    put_text(out, copy + (size > 1 && file_access(copy, F_OK) == 0 ? 0 : strlen(shipped_root())));
    free(copy);
    return size;
}

/* In a script only the interpreter counts. Elsewhere a path follows a line's start, a blank or a quote. */
static void put_relocated(struct buffer *out, const char *text, size_t size)
{
    const char *at = text;
    if (text_starts(text, "#!")) {
        at += 2 + strspn(text + 2, " \t");
        put_raw(out, text, (size_t)(at - text));
        at += *at == '/' && !strpbrk(shipped_root(), " \t") ? put_path(out, at, " \t\n") : 0;
    }
    while (*at && !text_starts(text, "#!")) {
        if (*at == '/' && (at == text || strchr("\n '\"", at[-1])))
            at += put_path(out, at, "\r\n'\"");
        else
            put_raw(out, at++, 1);
    }
    put_raw(out, at, size - (size_t)(at - text));
}

static bool relocate(const char *path)
{
    struct buffer old = {0}, new = {0};
    struct stat status;
    char *copy = shipped_copies(path);
    bool done = true;
    if (file_stat(copy, &status) == 0 && file_read(copy, &old, LARGEST_TEXT)) {
        put_relocated(&new, buffer_text(&old), old.size);
        done = new.size == old.size ||
               replace_shipped_file(copy, reader_of(new.data, new.size), status.st_mode & 0777);
    }
    buffer_free(&old);
    buffer_free(&new);
    free(copy);
    return done;
}

static bool link_directory(const char *name, const char *head_path)
{
    char *path = text_copy(name), *copy = shipped_copies(head_path);
    stage_resolve(&path);
    for (char *slash = path + strlen(scratch_for_staging()); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        file_mkdir(path, 0700);
    }
    free(file_remove_tree(path));
    bool linked = file_symlink(copy, path) == 0;
    free(copy);
    free(path);
    return linked;
}

/* On a node that has Python's packages too, those serve for what was not shipped. Python adds only paths that
 * exist. */
static bool add_own_site(const char *site)
{
    char *path = text_format("%s%s/~mpilite.pth", shipped_root(), site);
    bool added = replace_shipped_file(path, reader_of(site, strlen(site)), 0444);
    free(path);
    return added;
}

char *shipped_prepare(const struct ship_notes *notes)
{
    static bool prepared;
    if (prepared || !*scratch_for_staging())
        return NULL;
    prepared = true;
    const struct ship_program *end = notes->programs + notes->program_count;
    for (const struct ship_program *program = notes->programs; program < end; program++)
        drop_if_unfit(program);
    char *others = shipped_join_copies(&notes->loading.library_path);
    bool good = true;
    for (const struct ship_program *program = notes->programs; program < end && good; program++) {
        char *copy = shipped_copies(program->path);
        good = (is_started_directly(notes, program) || make_stand_in(program, copy, others)) &&
               (!*program->staged || link_staged(program->staged, copy));
        free(copy);
    }
    for (uint32_t i = 0; i < notes->relocated.count && good; i++)
        good = relocate(notes->relocated.items[i]);
    for (uint32_t i = 0; i + 1 < notes->links.count && good; i += 2)
        good = link_directory(notes->links.items[i], notes->links.items[i + 1]);
    for (uint32_t i = 0; i < notes->python_sites.count && good; i++)
        good = add_own_site(notes->python_sites.items[i]);
    char *problem =
        good ? NULL : text_format("--ship: cannot write in %s: %s", shipped_root(), strerror(errno));
    free(others);
    return problem;
}
