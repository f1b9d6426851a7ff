#include "base/libraries.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/sysroot.h"

enum { MOST_LIBRARIES = 4096, LARGEST_CACHE = 16 << 20 };

struct walk {
    const struct library_search *search;
    struct libraries found;
    struct buffer cache;
    bool cache_read;
};

static const char *sysroot_of(const struct walk *walk)
{
    return walk->search->sysroot ? walk->search->sysroot : "";
}

/* Only in a sysroot can the kernel not be left to follow links. */
static bool read_elf(const char *sysroot, const char *path, struct elf *elf)
{
    if (!*sysroot)
        return elf_read_path(path, elf);
    char *real = sysroot_resolve(sysroot, NULL, path, NULL);
    bool read = real && elf_read_path(real, elf);
    free(real);
    return read;
}

static void read_settings(const struct walk *walk, const char *name, struct buffer *contents)
{
    char *path = text_format("%s%s", sysroot_of(walk), name);
    file_read(path, contents, LARGEST_CACHE);
    free(path);
}

/* With `resolve`, the directory that holds the file once links are followed. Handed over. */
static char *directory_of(const struct walk *walk, const char *path, bool resolve)
{
    char *real = resolve ? sysroot_resolve(sysroot_of(walk), NULL, path, NULL) : NULL;
    path = real ? real : path;
    size_t size = (size_t)(text_base_name(path) - path);
    char *directory = size ? mem_copy(path, GREATER(size - 1, 1)) : text_copy(".");
    free(real);
    return directory;
}

/* The length of $NAME or ${NAME} if the text starts with one, or 0. */
static size_t token_size(const char *text, const char *name)
{
    size_t braced = text[0] == '$' && text[1] == '{', end = 1 + braced + strlen(name);
    if (text[0] != '$' || !text_starts(text + 1 + braced, name))
        return 0;
    bool whole = braced ? text[end] == '}' : !isalnum((unsigned char)text[end]) && text[end] != '_';
    return whole ? end + braced : 0;
}

/* Replaces $ORIGIN with the directory of file `owner`. NULL if the text holds what only the loader knows. */
static char *expand(const struct walk *walk, size_t owner, const char *text)
{
    struct buffer path = {0};
    while (*text && !token_size(text, "LIB") && !token_size(text, "PLATFORM")) {
        size_t size = token_size(text, "ORIGIN");
        /* The loader knows the program by its real path, and a library by the path at which it found it. */
        char *origin = size ? directory_of(walk, walk->found.items[owner].path, owner == 0) : NULL;
        put_raw(&path, origin ? origin : text, origin ? strlen(origin) : 1);
        text += GREATER(size, 1);
        free(origin);
    }
    if (!*text)
        return buffer_take(&path);
    buffer_free(&path);
    return NULL;
}

static bool same_machine(const struct elf *a, const struct elf *b)
{
    return a->wide == b->wide && a->big_endian == b->big_endian && a->machine == b->machine;
}

/* Where an absolute path is tried, when there is a sysroot. */
enum place { ON_HOST = 1, IN_SYSROOT = 2, ANYWHERE = ON_HOST | IN_SYSROOT };

static void try_path(const struct walk *walk, struct library *library, const char *given, enum place where)
{
    const char *sysroot = sysroot_of(walk);
    bool inside = *sysroot && *given == '/' && where & IN_SYSROOT;
    char *path = text_format("%s%s", inside ? sysroot : "", given);
    if (!library->path && read_elf(sysroot, path, &library->elf)) {
        if (same_machine(&library->elf, &walk->found.items[0].elf))
            library->path = text_copy(path);
        else
            elf_free(&library->elf);
    }
    free(path);
    if (inside && where & ON_HOST)
        try_path(walk, library, given, ON_HOST);
}

/* `list` may be NULL. An empty entry in it is the current directory. */
static void try_directories(const struct walk *walk, struct library *library, size_t owner, const char *list,
                            const char *separators, enum place where)
{
    char *copy = list && *list ? text_copy(list) : NULL;
    for (char *rest = copy; rest && !library->path;) {
        const char *entry = strsep(&rest, separators);
        char *directory = expand(walk, owner, entry);
        char *path = directory ? text_format("%s/%s", *directory ? directory : ".", library->name) : NULL;
        if (path)
            try_path(walk, library, path, *entry == '$' ? ON_HOST : where);
        free(path);
        free(directory);
    }
    free(copy);
}

/* The cache is in the byte order of the machine that uses it. */
static uint32_t get_native(struct reader *reader)
{
    uint32_t value = 0;
    struct reader bytes = get_raw(reader, sizeof value);
    if (!reader->bad)
        memcpy(&value, bytes.data, sizeof value);
    return value;
}

static bool skip_magic(struct reader *reader, const char *magic)
{
    struct reader bytes = get_raw(reader, strlen(magic));
    return !reader->bad && memcmp(bytes.data, magic, bytes.size) == 0;
}

static const char *string_at(struct reader cache, uint32_t offset)
{
    return offset < cache.size && memchr(cache.data + offset, '\0', cache.size - offset) ? cache.data + offset
                                                                                         : "";
}

/* Before glibc 2.32, the cache begins with a table in an older format. */
static void skip_old_cache(struct reader *cache)
{
    enum { HEADER_SIZE = 16, ENTRY_SIZE = 12, ALIGNMENT = _Alignof(uint64_t) };
    struct reader old = *cache;
    if (!skip_magic(&old, "ld.so-1.7.0"))
        return;
    get_u8(&old);
    uint64_t size = HEADER_SIZE + (uint64_t)get_native(&old) * ENTRY_SIZE;
    get_raw(cache, (size_t)LESSER((size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT, cache->size));
}

struct strings libraries_in_cache(struct reader cache, const char *name)
{
    enum { REST_OF_HEADER = 24 };
    struct strings paths = {0};
    skip_old_cache(&cache);
    struct reader entries = cache;
    uint32_t count = skip_magic(&entries, "glibc-ld.so.cache1.1") ? get_native(&entries) : 0;
    for (get_raw(&entries, REST_OF_HEADER); count > 0 && !entries.bad; count--) {
        get_native(&entries); /* the kind of machine, which the file itself tells too */
        uint32_t key = get_native(&entries), value = get_native(&entries);
        get_native(&entries); /* the oldest kernel */
        bool for_any_cpu = get_u64(&entries) == 0;
        if (for_any_cpu && !entries.bad && text_equal(string_at(cache, key), name) &&
            *string_at(cache, value))
            strings_add(&paths, string_at(cache, value));
    }
    return paths;
}

static void try_glibc_places(struct walk *walk, struct library *library, const struct elf *program)
{
    if (!walk->cache_read)
        read_settings(walk, walk->search->cache, &walk->cache);
    walk->cache_read = true;
    struct strings paths = libraries_in_cache(reader_of(walk->cache.data, walk->cache.size), library->name);
    for (uint32_t i = 0; i < paths.count; i++)
        try_path(walk, library, paths.items[i], IN_SYSROOT);
    strings_free(&paths);
    if (library->path || walk->found.items[library->needed_by].elf.no_default_directories)
        return;
    /* The default directories are built into the loader, which lies in the first of them. */
    const char *sysroot = sysroot_of(walk);
    char *loader = program->interpreter ? text_format("%s%s", sysroot, program->interpreter) : NULL;
    char *own = loader ? directory_of(walk, loader, true) : NULL;
    try_directories(walk, library, 0, own, "", ON_HOST);
    if (own && sysroot_holds(sysroot, own)) {
        char *twin = text_format("/usr%s", own + strlen(sysroot));
        try_directories(walk, library, 0, twin, "", IN_SYSROOT);
        free(twin);
    }
    try_directories(walk, library, 0, "/lib64:/usr/lib64:/lib:/usr/lib", ":", IN_SYSROOT);
    /* A sysroot seldom has the cache that would lead there. */
    try_directories(walk, library, 0, *sysroot ? "/usr/local/lib" : NULL, "", IN_SYSROOT);
    free(own);
    free(loader);
}

bool libraries_uses_musl(const struct elf *program)
{
    return program->interpreter && text_starts(text_base_name(program->interpreter), "ld-musl-");
}

/* The loader /lib/ld-musl-ARCH.so.1 has no cache, but a list of directories in /etc/ld-musl-ARCH.path. */
static void seek_as_musl(const struct walk *walk, struct library *library)
{
    static const char *const own_names[] = {"libc.",  "libpthread.", "librt.",  "libm.",
                                            "libdl.", "libutil.",    "libxnet."};
    const struct library *items = walk->found.items;
    for (size_t i = 0; i < COUNT(own_names); i++)
        if (text_starts(library->name, own_names[i]))
            try_path(walk, library, items[0].elf.interpreter, IN_SYSROOT);
    try_directories(walk, library, 0, walk->search->library_path, ":\n", ANYWHERE);
    for (size_t above = library->needed_by;; above = items[above].needed_by) {
        const struct elf *elf = &items[above].elf;
        try_directories(walk, library, above, elf->runpath ? elf->runpath : elf->rpath, ":\n", ANYWHERE);
        if (!above)
            break;
    }
    if (library->path)
        return;
    struct buffer list = {0};
    const char *loader = text_base_name(items[0].elf.interpreter);
    char *path = text_format("/etc/%.*s.path", (int)strcspn(loader, "."), loader);
    read_settings(walk, path, &list);
    while (list.size && list.data[list.size - 1] == '\n')
        list.size--;
    try_directories(walk, library, 0, list.size ? buffer_text(&list) : "/lib:/usr/local/lib:/usr/lib", ":\n",
                    IN_SYSROOT);
    free(path);
    buffer_free(&list);
}

static void seek_as_glibc(struct walk *walk, struct library *library)
{
    const struct library *items = walk->found.items;
    size_t owner = library->needed_by;
    for (size_t above = owner; !items[owner].elf.runpath; above = items[above].needed_by) {
        if (!items[above].elf.runpath)
            try_directories(walk, library, above, items[above].elf.rpath, ":", ANYWHERE);
        if (!above)
            break;
    }
    try_directories(walk, library, 0, walk->search->library_path, ":;", ANYWHERE);
    try_directories(walk, library, owner, items[owner].elf.runpath, ":", ANYWHERE);
    if (!library->path)
        try_glibc_places(walk, library, &items[0].elf);
}

static void seek(struct walk *walk, struct library *library)
{
    if (strchr(library->name, '/')) {
        char *path = expand(walk, library->needed_by, library->name);
        if (path)
            try_path(walk, library, path, *library->name == '$' ? ON_HOST : ANYWHERE);
        free(path);
    } else if (libraries_uses_musl(&walk->found.items[0].elf)) {
        seek_as_musl(walk, library);
    } else {
        seek_as_glibc(walk, library);
    }
}

static bool is_loaded(const struct libraries *found, const char *name)
{
    for (const struct library *library = found->items; library < found->items + found->count; library++)
        if ((library > found->items && text_equal(library->name, name)) ||
            (library->elf.soname && text_equal(library->elf.soname, name)))
            return true;
    return false;
}

/* The list is passed by value, because adding a library may move the one that holds it. */
static void load_all(struct walk *walk, size_t owner, struct strings names)
{
    for (uint32_t i = 0; i < names.count && walk->found.count < MOST_LIBRARIES; i++) {
        if (is_loaded(&walk->found, names.items[i]))
            continue;
        struct library library = {.name = text_copy(names.items[i]), .needed_by = owner};
        if (!walk->search->sought || walk->search->sought(library.name))
            seek(walk, &library);
        *APPEND(walk->found.items, walk->found.count) = library;
    }
}

struct libraries libraries_find(const char *program, const struct library_search *search)
{
    struct walk walk = {.search = search};
    struct elf elf;
    if (!read_elf(sysroot_of(&walk), program, &elf))
        return walk.found;
    *APPEND(walk.found.items, walk.found.count) =
        (struct library){text_copy(program), text_copy(program), elf, 0};
    struct strings preloaded = {0};
    strings_split(&preloaded, search->preload && elf.interpreter ? search->preload : "", " :");
    load_all(&walk, 0, preloaded);
    for (size_t i = 0; i < walk.found.count; i++)
        load_all(&walk, i, walk.found.items[i].elf.needed);
    strings_free(&preloaded);
    buffer_free(&walk.cache);
    return walk.found;
}

void libraries_open(struct libraries *found, const struct library_search *search, size_t owner,
                    const struct strings *paths)
{
    struct walk walk = {.search = search, .found = *found};
    for (uint32_t i = 0; i < paths->count && walk.found.count < MOST_LIBRARIES; i++) {
        struct library library = {.needed_by = owner};
        if (!is_loaded(&walk.found, paths->items[i]))
            try_path(&walk, &library, paths->items[i], ON_HOST);
        if (library.path) {
            library.name = text_copy(library.path);
            *APPEND(walk.found.items, walk.found.count) = library;
        }
    }
    for (size_t i = found->count; i < walk.found.count; i++)
        load_all(&walk, i, walk.found.items[i].elf.needed);
    buffer_free(&walk.cache);
    *found = walk.found;
}

bool libraries_has_loader(const struct elf *program, const char *sysroot)
{
    struct elf loader;
    char *path = text_format("%s%s", sysroot, program->interpreter);
    bool read = read_elf(sysroot, path, &loader), fits = read && same_machine(&loader, program);
    if (read)
        elf_free(&loader);
    free(path);
    return fits;
}

void libraries_free(struct libraries *libraries)
{
    for (size_t i = 0; i < libraries->count; i++) {
        free(libraries->items[i].name);
        free(libraries->items[i].path);
        elf_free(&libraries->items[i].elf);
    }
    free(libraries->items);
    *libraries = (struct libraries){0};
}
