/* Finds the software that --share gives the nodes: the system's, and the installations that the job leads to.
 */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/libraries.h"
#include "base/sysroot.h"
#include "common/launch.h"
#include "common/script.h"
#include "common/wrapper.h"
#include "files/head/share_exports.h"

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

static struct {
    const char *home;
    struct strings private; /* the real paths of the names in the home that begin with a dot */
    struct strings seen;    /* paths that add_installation has had */
} found;

/* The root, the home, a directory above that, or one such as /tmp: no installation, and full of other things.
 */
static bool is_too_wide(const char *directory)
{
    struct stat status;
    return strlen(directory) <= 1 || sysroot_holds(directory, found.home) ||
           (file_stat(directory, &status) == 0 && status.st_mode & S_ISVTX);
}

/* ~/.local and ~/.cargo hold passwords beside their programs, and may be links to another disk. */
static void find_private_directories(void)
{
    struct strings names = {0};
    file_list(found.home, &names);
    for (uint32_t i = 0; i < names.count; i++) {
        char *path = text_format("%s/%s", found.home, names.items[i]),
             *real = *names.items[i] == '.' ? file_realpath(path) : NULL;
        if (real)
            strings_take(&found.private, real);
        free(path);
    }
    strings_free(&names);
}

static bool may_go_whole(const char *directory)
{
    return !is_too_wide(directory) && !strings_have(&found.private, directory);
}

static size_t count_names_in(const char *directory, const char *const *names, size_t count)
{
    size_t present = 0;
    for (size_t i = 0; i < count; i++) {
        char *path = text_format("%s/%s", directory, names[i]);
        present += file_access(path, F_OK) == 0;
        free(path);
    }
    return present;
}

bool share_is_environment(const char *directory)
{
    return count_names_in(directory, marks, COUNT(marks));
}

/* One such name alone, as in /var/lib or a project's lib, makes no installation. */
static bool is_installation(const char *directory)
{
    static const char *const signs[] = {"bin", "lib", "lib64", "libexec", "share", "include"};
    return count_names_in(directory, signs, COUNT(signs)) > 1;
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
        share_offer(EXPORT_READ_ONLY, path);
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
    bool has_prefix = cut_to_prefix(prefix) && is_installation(prefix) &&
                      (!share_lies_in_writable(real) || share_is_environment(prefix));
    if (has_prefix && may_go_whole(prefix))
        share_offer(EXPORT_READ_ONLY, prefix);
    else if (has_prefix)
        add_parts_of(prefix);
    else if (may_go_whole(directory) || !is_directory)
        share_offer(EXPORT_READ_ONLY, may_go_whole(directory) ? directory : real);
    free(prefix);
    free(directory);
}

/* Adds the installation of a file or a directory. For a link, as in a venv, that of its own place too. */
static void add_installation(const char *path)
{
    if (*path != '/' || strings_have(&found.seen, path))
        return;
    strings_add(&found.seen, path);
    char *real = share_follow(path), *above = text_sibling(path, "."),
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
    struct strings line = script_first_line(script);
    if (line.count)
        add_installation(line.items[0]);
    strings_free(&line);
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

void share_find_software(const struct plan *plan, const char *home)
{
    found.home = home;
    for (size_t i = 0; i < COUNT(system_directories); i++)
        share_offer(EXPORT_READ_ONLY, system_directories[i]);
    share_offer(EXPORT_PUBLIC, "/etc");
    find_private_directories();
    /* Python and R look in these without being told. */
    static const char *const in_home[] = {".local/lib", "R"};
    for (size_t i = 0; *found.home && i < COUNT(in_home); i++) {
        char *path = text_format("%s/%s", text_variable("HOME"), in_home[i]);
        add_installation(path);
        free(path);
    }
    for (uint32_t i = 0; i < plan->app_count; i++)
        add_app(&plan->apps[i]);
}
