/* Chooses what --share and --share-dir give the nodes. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/libraries.h"
#include "base/sysroot.h"
#include "common/launch.h"
#include "common/wrapper.h"
#include "files/head.h"

static const char *const system_directories[] = {"/usr",   "/bin",   "/sbin", "/lib",
                                                 "/lib32", "/lib64", "/opt",  "/nix/store"};
/* Lists of paths that lead to installations. */
static const char *const search_variables[] = {
    "PATH",         "LD_LIBRARY_PATH", "LD_PRELOAD",  "PYTHONPATH", "PYTHONHOME",  "VIRTUAL_ENV",
    "CONDA_PREFIX", "R_LIBS",          "R_LIBS_USER", "PERL5LIB",   "OPAL_PREFIX", "I_MPI_ROOT"};
/* An installation is the directory above one of these. Where that holds other things too, only these are
 * shared. */
static const char *const parts[] = {"bin", "sbin", "lib", "lib64", "libexec"};
/* What makes a directory below the working one an installation that does not change during a job. */
static const char *const marks[] = {"pyvenv.cfg", "conda-meta"};

struct candidate {
    struct exported exported;
    bool given; /* by the user, so it is kept whatever it lies in */
};

static struct {
    struct candidate *items;
    size_t count;
    char *home;             /* its real path, or "" */
    struct strings private; /* the real paths of the names in the home that begin with a dot */
    struct strings seen;    /* paths that add_installation has had */
} list;

static void add_candidate(enum export_kind kind, const char *path, const char *target, bool given)
{
    for (struct candidate *old = list.items; old < list.items + list.count; old++)
        if (text_equal(old->exported.path, path)) {
            old->exported.kind = given ? kind : old->exported.kind;
            old->given |= given;
            return;
        }
    *APPEND(list.items, list.count) = (struct candidate){{kind, text_copy(path), text_copy(target)}, given};
}

static void add_if_link(const char *path, const struct stat *status, const char *target)
{
    if (S_ISLNK(status->st_mode))
        add_candidate(EXPORT_LINK, path, target, false);
}

/* Adds the links on the way, and hands over the real path; or NULL with errno. */
static char *follow(const char *path)
{
    char *real = file_realpath(path);
    if (real)
        free(sysroot_resolve("", NULL, path, add_if_link));
    return real;
}

static void add_software(enum export_kind kind, const char *path)
{
    char *real = follow(path);
    if (real && real[1])
        add_candidate(kind, real, "", false);
    free(real);
}

/* The root, the home, a directory above that, or one such as /tmp: no installation, and full of other things.
 */
static bool is_too_wide(const char *directory)
{
    struct stat status;
    return strlen(directory) <= 1 || sysroot_holds(directory, list.home) ||
           (file_stat(directory, &status) == 0 && status.st_mode & S_ISVTX);
}

/* ~/.local and ~/.cargo hold passwords beside their programs, and may be links to another disk. */
static void find_private_directories(void)
{
    struct strings names = {0};
    file_list(list.home, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        char *path = text_format("%s/%s", list.home, names.items[i]),
             *real = *names.items[i] == '.' ? file_realpath(path) : NULL;
        if (real)
            strings_take(&list.private, real);
        free(path);
    }
    strings_free(&names);
}

static bool may_go_whole(const char *directory)
{
    return !is_too_wide(directory) && !strings_have(&list.private, directory);
}

static size_t count_names_in(const char *directory, const char *const *names, size_t count)
{
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        char *path = text_format("%s/%s", directory, names[i]);
        found += file_access(path, F_OK) == 0;
        free(path);
    }
    return found;
}

static bool is_marked(const char *directory)
{
    return count_names_in(directory, marks, COUNT(marks));
}

/* One such name alone, as in /var/lib or a project's lib, makes no installation. */
static bool is_installation(const char *directory)
{
    static const char *const signs[] = {"bin", "lib", "lib64", "libexec", "share", "include"};
    return count_names_in(directory, signs, COUNT(signs)) > 1;
}

static bool lies_in_writable(const char *path)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].exported.kind == EXPORT_WRITABLE &&
            sysroot_holds(list.items[i].exported.path, path) &&
            !sysroot_holds(list.items[i].exported.path, list.home))
            return true;
    return false;
}

/* Cuts a real path before its last part that is one of `parts`. False if it has none. */
static bool cut_to_prefix(char *path)
{
    for (char *slash; (slash = strrchr(path, '/'));) {
        *slash = '\0';
        for (size_t i = 0; i < COUNT(parts); i++)
            if (text_equal(slash + 1, parts[i]))
                return true;
    }
    return false;
}

static void add_parts_of(const char *prefix)
{
    for (size_t i = 0; i < COUNT(parts); i++) {
        char *path = text_format("%s/%s", prefix, parts[i]);
        add_software(EXPORT_READ_ONLY, path);
        free(path);
    }
}

static void add_real_installation(const char *real)
{
    struct stat status;
    bool is_directory = file_stat(real, &status) == 0 && S_ISDIR(status.st_mode);
    char *prefix = text_copy(real), *directory = text_copy(real);
    if (!is_directory)
        *strrchr(directory, '/') = '\0';
    bool has_prefix =
        cut_to_prefix(prefix) && is_installation(prefix) && (!lies_in_writable(real) || is_marked(prefix));
    if (has_prefix && may_go_whole(prefix))
        add_software(EXPORT_READ_ONLY, prefix);
    else if (has_prefix)
        add_parts_of(prefix);
    else if (may_go_whole(directory) || !is_directory)
        add_software(EXPORT_READ_ONLY, may_go_whole(directory) ? directory : real);
    free(prefix);
    free(directory);
}

/* Adds the installation of a file or a directory. For a link, as in a venv, that of its own place too. */
static void add_installation(const char *path)
{
    if (*path != '/' || strings_have(&list.seen, path))
        return;
    strings_add(&list.seen, path);
    char *real = follow(path), *above = text_sibling(path, "."),
         *real_above = real ? file_realpath(above) : NULL;
    char target;
    if (real)
        add_real_installation(real);
    if (real_above && file_readlink(path, &target, 1) > 0)
        add_real_installation(real_above);
    free(real);
    free(above);
    free(real_above);
}

static void add_interpreter(const char *script)
{
    struct buffer start = {0};
    struct strings words = {0};
    file_read(script, &start, 255);
    char *line = buffer_text(&start);
    line[strcspn(line, "\n")] = '\0';
    strings_split(&words, text_starts(line, "#!") ? line + 2 : "", " \t\r");
    if (words.count)
        add_installation(words.items[0]);
    strings_free(&words);
    buffer_free(&start);
}

static void add_program(const char *path, const struct strings *env)
{
    char *here = getcwd(NULL, 0),
         *full = *path == '/' || !here ? text_copy(path) : text_format("%s/%s", here, path);
    add_installation(full);
    struct libraries libraries = libraries_find(
        full, &(struct library_search){strings_value(env, "LD_LIBRARY_PATH"), NULL, .cache = LOADER_CACHE});
    for (size_t i = 1; i < libraries.count; i++)
        if (libraries.items[i].path)
            add_installation(libraries.items[i].path);
    if (!libraries.count)
        add_interpreter(full);
    libraries_free(&libraries);
    free(full);
    free(here);
}

static void add_search_path(const char *paths)
{
    struct strings items = {0};
    strings_split(&items, paths ? paths : "", ":");
    for (uint32_t i = 0; i < items.count; i++)
        add_installation(items.items[i]);
    strings_free(&items);
}

/* A program that cannot be found is left for the nodes to report. */
static void add_app(const struct app *app)
{
    struct environment env = environment_begin(environ, false, &app->env);
    for (size_t i = 0; i < COUNT(search_variables); i++)
        add_search_path(strings_value(&env.entries, search_variables[i]));
    add_search_path(app->path);
    char *path = launch_find_program(app, &env.entries);
    struct wrapper wrapper = path ? wrapper_read(path, &app->argv, &env.entries) : (struct wrapper){0};
    if (path)
        add_program(path, &env.entries);
    for (size_t i = 0; i < wrapper.count; i++)
        add_program(wrapper.programs[i].path, &env.entries);
    for (uint32_t i = 0; i < wrapper.scripts.count; i++)
        add_program(wrapper.scripts.items[i], &env.entries);
    wrapper_free(&wrapper);
    environment_free(&env);
    free(path);
}

static void add_all_software(const struct plan *plan)
{
    for (size_t i = 0; i < COUNT(system_directories); i++)
        add_software(EXPORT_READ_ONLY, system_directories[i]);
    add_software(EXPORT_PUBLIC, "/etc");
    find_private_directories();
    /* Python and R look in these without being told. */
    static const char *const in_home[] = {".local/lib", "R"};
    for (size_t i = 0; *list.home && i < COUNT(in_home); i++) {
        char *path = text_format("%s/%s", text_variable("HOME"), in_home[i]);
        add_installation(path);
        free(path);
    }
    for (uint32_t i = 0; i < plan->app_count; i++)
        add_app(&plan->apps[i]);
}

/* False after a message. */
static bool add_given(const char *option, enum export_kind kind, const char *path)
{
    struct stat status;
    char *real = follow(path);
    const char *why = !real || file_stat(real, &status) < 0 ? strerror(errno)
                      : !S_ISDIR(status.st_mode)            ? "it is no directory"
                      : !real[1]
                          ? "it is the root, and the nodes would get every file; go to another directory"
                          : NULL;
    if (why)
        complain("%s: cannot share %s: %s", option, path, why);
    else
        add_candidate(kind, real, "", true);
    free(real);
    return !why;
}

static bool add_all_given(const struct plan *plan)
{
    bool good = !plan->share || add_given("--share", EXPORT_WRITABLE, ".");
    for (const struct app *app = plan->apps; good && plan->share && app < plan->apps + plan->app_count; app++)
        good = *app->directory != '/' || add_given("--share", EXPORT_WRITABLE, app->directory);
    for (uint32_t i = 0; good && i < plan->share_dirs.count; i++) {
        char *path = text_copy(plan->share_dirs.items[i]), *suffix = strrchr(path, ':');
        bool read_only = suffix && text_equal(suffix, ":ro");
        if (read_only)
            *suffix = '\0';
        good = add_given("--share-dir", read_only ? EXPORT_READ_ONLY : EXPORT_WRITABLE, path);
        free(path);
    }
    return good;
}

/* Whether the nearest export above already shows it as it should be seen. */
static bool is_covered(const struct candidate *candidate, const struct exports *exports)
{
    const struct exported *own = &candidate->exported, *above = NULL;
    for (const struct exported *other = exports->items; other < exports->items + exports->count; other++)
        above = other->kind != EXPORT_LINK && sysroot_holds(other->path, own->path) ? other : above;
    if (!above)
        return false;
    bool hidden = *list.home && sysroot_holds(above->path, list.home) &&
                  sysroot_holds(list.home, own->path) && text_starts(own->path + strlen(list.home), "/.");
    if (hidden || own->kind == EXPORT_WRITABLE)
        return !hidden && above->kind == EXPORT_WRITABLE;
    return above->kind != EXPORT_WRITABLE || own->kind == EXPORT_LINK ||
           !(candidate->given || is_marked(own->path));
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return strcmp(a->exported.path, b->exported.path);
}

static void choose_exports(struct exports *exports)
{
    qsort(list.items, list.count, sizeof *list.items, compare_candidates);
    for (struct candidate *candidate = list.items; candidate < list.items + list.count; candidate++)
        if (!is_covered(candidate, exports))
            *APPEND(exports->items, exports->count) = candidate->exported;
}

static bool is_writable_export(const struct exports *exports, const char *path)
{
    for (const struct exported *exported = exports->items; exported < exports->items + exports->count;
         exported++)
        if (exported->kind == EXPORT_WRITABLE && sysroot_holds(exported->path, path))
            return true;
    return false;
}

/* Under --ship with no --stage, ranks run in the current directory if that is shared. Their programs stay the
 * copies. */
static void run_in_shared_directory(struct plan *plan, const struct exports *exports)
{
    char *here = getcwd(NULL, 0);
    bool shared = here && plan->settings.ship && !plan->stage.count && is_writable_export(exports, here);
    for (struct app *app = plan->apps; shared && app < plan->apps + plan->app_count; app++) {
        if (directory_is_rooted(app->directory))
            continue;
        char *relative = app->directory;
        app->program_is_staged = *app->argv.items[0] != '/' && strchr(app->argv.items[0], '/');
        app->directory = text_format("%s%s%s", here, *relative ? "/" : "", relative);
        free(relative);
    }
    free(here);
}

static void tell_of_exports(const struct exports *exports)
{
    static const char *const hows[] = {[EXPORT_WRITABLE] = "writable",
                                       [EXPORT_READ_ONLY] = "read-only",
                                       [EXPORT_PUBLIC] = "read-only, and only what every user may read"};
    for (const struct exported *exported = exports->items; exported < exports->items + exports->count;
         exported++)
        if (exported->kind != EXPORT_LINK)
            complain("sharing %s, %s", exported->path, hows[exported->kind]);
}

bool files_list_exports(struct plan *plan, struct exports *exports)
{
    const char *home = text_variable("HOME");
    struct utsname system;
    uname(&system);
    list.home = home ? file_realpath(home) : NULL;
    list.home = list.home && list.home[1] ? list.home : text_none;
    if (!add_all_given(plan))
        return false;
    if (plan->share)
        add_all_software(plan);
    struct buffer command = {0};
    for (uint32_t i = 0; i < plan->app_count; i++)
        put_format(&command, "%s\n", plan->apps[i].argv.items[0]);
    *exports = (struct exports){.software = plan->share,
                                text_copy(system.nodename),
                                text_copy(system.machine),
                                buffer_take(&command),
                                plan->share && *list.home ? text_format("%s/.local", home) : text_copy("")};
    choose_exports(exports);
    run_in_shared_directory(plan, exports);
    if (plan->settings.verbose)
        tell_of_exports(exports);
    return true;
}
