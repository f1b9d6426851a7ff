#include "files/head/ship_extras.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pattern.h"
#include "base/sysroot.h"
#include "files/head/ship_files.h"
#include "files/wire/ship.h"

/*
 * Each row seeks `names` in `places`. Both are joined by blanks, and a name may hold a *. A relative place
 * starts at the library's directory. The first place suits a library under a prefix of its own, and the
 * others the packages of distributions.
 */
static const struct extra {
    const char *library; /* how its name starts */
    const char *places, *names;
    /*
     * Once a file is found, this is set to `value`, which starts at the file's place. "/" is the tree's
     * root, and "*" the list of the providers' names.
     */
    const char *variable, *value;
} extras[] = {
    /* Open MPI and PMIx put their variable before each path that they were built with. */
    {"libopen-pal.", "openmpi openmpi/lib/openmpi3", "mca_*.so", "OPAL_DESTDIR", "/"},
    {"libopen-pal.", "../share/openmpi ../../share/openmpi", "help-*.txt *.ini", "OPAL_DESTDIR", "/"},
    {"libopen-pal.", "../etc /etc/openmpi /etc/openmpi-x86_64 /etc/openmpi-aarch64",
     "openmpi-mca-params*.conf", "OPAL_DESTDIR", "/"},
    /*
     * Debian's settings for PMIx name the plug-ins' directory outright, and only a variable overrides
     * them.
     */
    {"libpmix.", "pmix", "mca_*.so pmix_mca_*.so", "PMIX_MCA_mca_base_component_path", "."},
    {"libpmix.", "../share/pmix", "help-*.txt", "PMIX_DESTDIR", "/"},
    {"libpmix.", "../etc ../share /etc/pmix", "pmix-mca-params.conf", "PMIX_DESTDIR", "/"},
    /* UCX and UCC look beside their own files. */
    {"libucs.", "ucx", "libuc*.so.0", NULL, NULL},
    {"libucs.", "../etc/ucx", "ucx.conf", NULL, NULL},
    {"libucc.", "ucc", "libucc_*.so", NULL, NULL},
    {"libucc.", "../share", "ucc.conf", NULL, NULL},
    {"libfabric.", "libfabric prov .", "lib*-fi.so", "FI_PROVIDER_PATH", "."},
    /* Intel MPI opens libfabric only once it runs. */
    {"libmpi.so.12", ". ../opt/mpi/libfabric/lib ../../libfabric/lib", "libfabric.so.1", NULL, NULL},
    {"libmpi.so.12", "../opt/mpi/etc", "tuning_*.dat", "I_MPI_ROOT", "../../.."},
    {"libmpi.so.12", "../../etc", "tuning_*.dat", "I_MPI_ROOT", ".."},
    /* glibc opens the first to cancel a thread. Before 2.34, it opens the others to look up names. */
    {"libc.so.6", ". ../lib", "libgcc_s.so.1 libnss_files.so.2 libnss_dns.so.2", NULL, NULL},
    /* A library of the node, such as a GPU's driver, may need these, and they work only with their own libc.
     */
    {"libc.so.6", ".",
     "libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1 libutil.so.1 libresolv.so.2 libanl.so.1", NULL, NULL},
    /* The common conversions of iconv. */
    {"libc.so.6", "gconv ../../usr/lib64/gconv",
     "gconv-modules CP1252.so ISO8859-1.so ISO8859-15.so UNICODE.so UTF-16.so UTF-32.so UTF-7.so", SHIP_GCONV,
     "."},
    /* libibverbs loads the providers that this variable names from the library path. */
    {"libibverbs.", "libibverbs", "lib*-rdmav*.so", "RDMAV_DRIVERS", "*"},
};

/* The names in a directory that match a pattern. One without a * is passed on unchecked. */
static struct strings find_names(const char *directory, const char *patterns)
{
    struct strings wanted = {0}, all = {0}, found = {0};
    strings_split(&wanted, patterns, " ");
    if (strchr(patterns, '*'))
        file_list(directory, &all);
    for (uint32_t i = 0; i < wanted.count; i++) {
        if (!strchr(wanted.items[i], '*'))
            strings_add(&found, wanted.items[i]);
        for (uint32_t n = 0; n < all.count && strchr(wanted.items[i], '*'); n++)
            if (pattern_matches(wanted.items[i], all.items[n]))
                strings_add(&found, all.items[n]);
    }
    strings_free(&wanted);
    strings_free(&all);
    return found;
}

static bool is_readable(const char *root, const char *directory, const char *name)
{
    char *real = sysroot_resolve(root, directory, name, NULL);
    bool readable = real && file_access(real, R_OK) == 0;
    free(real);
    return readable;
}

/* Returns the real path of the place, handed over, or NULL if nothing was found there. */
static char *ship_place(const struct extra *extra, const char *directory, const char *root, const char *place,
                        struct strings *plugins)
{
    char *path = text_format("%s%s", *place == '/' ? root : "", place);
    char *real = sysroot_resolve(root, directory, path, NULL), *shipped = NULL;
    struct strings names = real ? find_names(real, extra->names) : (struct strings){0};
    for (uint32_t i = 0; i < names.count; i++) {
        if (!is_readable(root, real, names.items[i]) || (!shipped && !(shipped = ship_file(directory, path))))
            continue;
        free(ship_file(shipped, names.items[i]));
        if (strstr(names.items[i], ".so"))
            strings_add_format(plugins, "%s/%s", shipped, names.items[i]);
    }
    strings_free(&names);
    free(real);
    free(path);
    return shipped;
}

/* From libmlx5-rdmav34.so it takes mlx5. Handed over. */
static char *names_of_providers(const struct strings *plugins)
{
    struct buffer names = {0};
    for (uint32_t i = 0; i < plugins->count; i++) {
        const char *name = text_base_name(plugins->items[i]) + strlen("lib"), *end = strstr(name, "-rdmav");
        if (end)
            put_format(&names, "%s%.*s", names.size ? ":" : "", (int)(end - name), name);
    }
    return buffer_take(&names);
}

void ship_extras(const char *name, const char *directory, const char *root, struct strings *plugins,
                 struct strings *variables)
{
    for (const struct extra *extra = extras; extra < extras + COUNT(extras); extra++) {
        struct strings places = {0};
        strings_split(&places, text_starts(name, extra->library) ? extra->places : "", " ");
        for (uint32_t i = 0; i < places.count; i++) {
            char *place = ship_place(extra, directory, root, places.items[i], plugins);
            char *value = !place || !extra->variable ? NULL
                          : *extra->value == '*'     ? names_of_providers(plugins)
                          : *extra->value == '/'     ? text_copy(root)
                                                     : ship_file(place, extra->value);
            if (value)
                strings_add_format(variables, "%s=%s", extra->variable, value);
            free(value);
            free(place);
        }
        strings_free(&places);
    }
}
