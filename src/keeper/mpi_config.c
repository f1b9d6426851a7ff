#include "keeper/mpi_config.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pattern.h"
#include "common/script.h"

enum { LARGEST_TEXT = 1 << 20, LARGEST_LIBRARY = 32 << 20 };

#define MCA_FILE "openmpi-mca-params"

/* Returns 0 or an errno. It opens only regular files: what is read from a FIFO is lost to the library. */
static int read_regular(const char *path, struct buffer *contents, size_t limit)
{
    struct stat status;
    int error = file_stat(path, &status) < 0 ? errno : !S_ISREG(status.st_mode) ? EINVAL : 0;
    if (!error && !file_read(path, contents, limit))
        error = errno;
    return error;
}

static char *parent_of(const char *path)
{
    return text_base_name(path) == path ? text_copy(".")
                                        : mem_copy(path, (size_t)(text_base_name(path) - path) - 1);
}

static const char *variable(const struct mpi_config *config, const char *name, const char *otherwise)
{
    const char *value = strings_value(config->env, name);
    return value && *value ? value : otherwise;
}

const char *mpi_config_match(const struct mpi_config *config, const char *patterns)
{
    struct strings list = {0};
    strings_split(&list, patterns, " ");
    const char *found = NULL;
    for (uint32_t i = 0, count = config->env->count; !found && i < count + config->files.count; i++) {
        const char *entry = i < count ? config->env->items[i] : config->files.items[i - count];
        for (uint32_t p = 0; p < list.count; p++)
            if (pattern_matches(list.items[p], entry))
                found = entry;
    }
    strings_free(&list);
    return found;
}

/* Takes the text over. */
static void doubt(struct mpi_config *config, enum mpi_part part, char *why)
{
    free(config->doubts[part]);
    config->doubts[part] = why;
}

static char *trim(char *text)
{
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text + strspn(text, " \t");
}

/*
 * Reads lines of NAME = VALUE, and frees the path. Returns whether there is such a file. Open MPI also allows
 * C's comments and options such as --mca, which could hide or change a setting.
 */
static bool read_settings(struct mpi_config *config, enum mpi_part part, char *path)
{
    struct buffer text = {0};
    int error = read_regular(path, &text, LARGEST_TEXT);
    bool exists = error != ENOENT && error != ENOTDIR && error != EACCES, plain = !error || !exists;
    for (char *rest = buffer_text(&text); rest;) {
        char *value = trim(strsep(&rest, "\n")), *name = trim(strsep(&value, "="));
        if (*name == '#' || (!*name && !value))
            continue;
        if (part == PART_OPEN_MPI && (!value || !isalpha((unsigned char)*name)))
            plain = false;
        else if (value)
            strings_add_format(&config->files, "%s%s=%s", part == PART_OPEN_MPI ? "OMPI_MCA_" : "", name,
                               trim(value));
    }
    if (!plain)
        doubt(config, part, text_format("%s is more than a list of settings", path));
    buffer_free(&text);
    free(path);
    return exists;
}

/*
 * The directory of Open MPI's system files is built into libopen-pal, as a string such as /etc/openmpi or
 * ${prefix}/etc. These are the strings that look so.
 */
static struct strings built_in_directories(const char *library)
{
    struct strings found = {0};
    struct buffer bytes = {0};
    read_regular(library, &bytes, LARGEST_LIBRARY);
    const char *first = buffer_text(&bytes), *end = first + bytes.size;
    for (const char *at = first; (at = memmem(at, (size_t)(end - at), "/etc", 4)); at += strlen(at)) {
        const char *start = at;
        while (start > first && start[-1])
            start--;
        if (*start == '/' || text_starts(start, "${prefix}/"))
            strings_add(&found, start);
    }
    buffer_free(&bytes);
    return found;
}

static void read_open_mpi(struct mpi_config *config, const char *library)
{
    struct strings places = {0};
    const char *given = variable(config, "OPAL_SYSCONFDIR", NULL),
               *root = variable(config, "OPAL_DESTDIR", "");
    const char *prefix = variable(config, "OPAL_PREFIX", NULL), *home = variable(config, "HOME", NULL);
    if (given)
        strings_add(&places, given);
    else
        places = built_in_directories(library);
    char *system = NULL;
    for (uint32_t i = 0; i < places.count && !system; i++) {
        const char *place = places.items[i],
                   *below = text_starts(place, "${prefix}") ? place + strlen("${prefix}") : NULL;
        system = !below   ? text_format("%s%s", root, place)
                 : prefix ? text_format("%s%s%s", root, prefix, below)
                          : text_format("%s/..%s", config->directories[PART_OPEN_MPI], below);
        if (!read_settings(config, PART_OPEN_MPI, text_format("%s/" MCA_FILE ".conf", system))) {
            free(system);
            system = NULL;
        }
    }
    if (home)
        read_settings(config, PART_OPEN_MPI, text_format("%s/.openmpi/mca-params.conf", home));
    /* Every installation has the system's file. Without it, we have looked in the wrong place. */
    if (!system || !home)
        doubt(config, PART_OPEN_MPI, text_format("cannot find the settings files of %s", library));
    /* Open MPI warns of each variable that tries to change what this file sets. */
    uint32_t before = config->files.count;
    if (system)
        read_settings(config, PART_OPEN_MPI, text_format("%s/" MCA_FILE "-override.conf", system));
    if (config->files.count > before)
        doubt(config, PART_OPEN_MPI, text_format("%s/" MCA_FILE "-override.conf has the last word", system));
    const char *more = mpi_config_match(config, "OMPI_MCA_mca_*file* OMPI_MCA_opal_mca_*file*");
    if (more)
        doubt(config, PART_OPEN_MPI, text_format("%s names other settings files", more));
    free(system);
    strings_free(&places);
}

static void read_libfabric(struct mpi_config *config, enum mpi_part part)
{
    read_settings(config, part, text_copy("/etc/libfabric.conf"));
    read_settings(config, part, text_copy("/usr/local/etc/libfabric.conf"));
    read_settings(config, part, text_format("%s/../etc/libfabric.conf", config->directories[part]));
}

/* The files of any version of UCX. To read one too many does no harm, since ours only ever gives way. */
static void read_ucx(struct mpi_config *config)
{
    const char *own = config->directories[PART_UCX];
    const char *const places[][2] = {
        {"/etc/ucx", ""},
        {own, "/../etc"},
        {own, "/../etc/ucx"},
        {variable(config, "HOME", "."), ""},
        {variable(config, "UCX_CONFIG_DIR", "."), ""},
        {".", ""},
    };
    for (size_t i = 0; i < COUNT(places); i++)
        read_settings(config, PART_UCX, text_format("%s%s/ucx.conf", places[i][0], places[i][1]));
}

/* Intel MPI opens its own libfabric only when it starts. Both lie beside that libfabric's providers. */
static bool has_providers_beside(const char *library)
{
    char *directory = parent_of(library), *provider = text_format("%s/libtcp-fi.so", directory);
    bool has = file_access(provider, F_OK) == 0;
    free(provider);
    free(directory);
    return has;
}

static void read_part(struct mpi_config *config, enum mpi_part part, const char *library)
{
    char *directory = parent_of(library);
    if (config->directories[part]) {
        if (!text_equal(config->directories[part], directory))
            doubt(config, part,
                  text_format("both %s and %s may be loaded", config->directories[part], directory));
        free(directory);
        return;
    }
    config->directories[part] = directory;
    if (part == PART_UCX)
        read_ucx(config);
    else
        read_libfabric(config, part);
    if (part == PART_OPEN_MPI)
        read_open_mpi(config, library);
}

static void read_parts(struct mpi_config *config, const struct libraries *libraries)
{
    static const char *const names[] = {
        [PART_OPEN_MPI] = "libopen-pal", [PART_UCX] = "libucs.", [PART_INTEL_OFI] = "libmpi.so.12"};
    for (size_t i = 1; i < libraries->count; i++) {
        const char *path = libraries->items[i].path, *name = path ? text_base_name(path) : "";
        /* The second name is MVAPICH's. Intel MPI has the same name as MPICH's own builds. */
        bool mpich = text_starts(name, "libmpich.") || text_starts(name, "libmpi.so.0") ||
                     (text_starts(name, names[PART_INTEL_OFI]) && !has_providers_beside(path));
        config->has_mpich |= mpich;
        for (enum mpi_part part = 0; part < PART_COUNT && !mpich; part++)
            if (text_starts(name, names[part]))
                read_part(config, part, path);
    }
}

/* Python */

/* Whether the command or its script names mpi4py, and does not look as if it sets MPI's variables itself. */
static bool leaves_mpi_to_mpi4py(const char *script, const struct strings *argv)
{
    struct buffer text = {0};
    for (uint32_t i = 1;
         i < argv->count && !script && !text_equal(argv->items[i], "-m") && !text_equal(argv->items[i], "-c");
         i++)
        script = *argv->items[i] == '-' ? NULL : argv->items[i];
    if (script)
        read_regular(script, &text, LARGEST_TEXT);
    for (uint32_t i = 1; i < argv->count; i++)
        put_format(&text, " %s", argv->items[i]);
    const char *all = buffer_text(&text);
    bool plain = strstr(all, "mpi4py") && !strstr(all, "OMPI_MCA_") && !strstr(all, "UCX_") &&
                 !strstr(all, "_PROVIDER");
    buffer_free(&text);
    return plain;
}

/* Python opens mpi4py's extension with dlopen. If there is only one that it could find, that is the one. */
static void read_mpi4py(struct mpi_config *config, const char *python)
{
    struct strings found = {0}, places = {0};
    char *bin = parent_of(python);
    strings_split(&places, variable(config, "PYTHONPATH", ""), ":");
    strings_add_format(&places, "%s/.local/lib/python3*/site-packages", variable(config, "HOME", ""));
    strings_add_format(&places, "%s/../lib/python3*/*-packages", bin);
    strings_add_format(&places, "%s/../local/lib/python3*/*-packages", bin);
    for (uint32_t i = 0; i < places.count; i++)
        pattern_find_paths(&found, "%s/mpi4py/MPI.*so", places.items[i]);
    if (found.count == 1) {
        struct libraries libraries =
            libraries_find(found.items[0], &(struct library_search){.library_path = config->library_path,
                                                                    .cache = LOADER_CACHE});
        read_parts(config, &libraries);
        libraries_free(&libraries);
    }
    free(bin);
    strings_free(&places);
    strings_free(&found);
}

void mpi_config_read(struct mpi_config *config, const char *program, const struct libraries *libraries,
                     const struct strings *argv)
{
    read_parts(config, libraries);
    bool is_script = !libraries->count;
    char *python =
        is_script ? script_interpreter(program, strings_value(config->env, "PATH")) : text_copy(program);
    if (python && script_is_python(python) && leaves_mpi_to_mpi4py(is_script ? program : NULL, argv))
        read_mpi4py(config, python);
    free(python);
}

void mpi_config_guess_files(struct mpi_config *config)
{
    read_settings(config, PART_OPEN_MPI,
                  text_format("%s/.prte/mca-params.conf", variable(config, "HOME", "")));
    if (config->directories[PART_OPEN_MPI])
        return;
    read_settings(config, PART_OPEN_MPI, text_copy("/etc/openmpi/" MCA_FILE ".conf"));
    read_settings(config, PART_OPEN_MPI,
                  text_format("%s/.openmpi/mca-params.conf", variable(config, "HOME", "")));
}

void mpi_config_free(struct mpi_config *config)
{
    for (size_t part = 0; part < PART_COUNT; part++) {
        free(config->directories[part]);
        free(config->doubts[part]);
    }
    strings_free(&config->files);
}
