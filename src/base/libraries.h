/*
 * The shared libraries that a program loads at its start, found by the loader's rules and without running
 * anything. Each is sought in the RPATH of the file that needs it and of the files that led to that one,
 * unless it has a RUNPATH; then in LD_LIBRARY_PATH, its RUNPATH, the loader's cache and the default
 * directories. A file for another kind of machine is passed over. musl's loader has rules of its own:
 * LD_LIBRARY_PATH comes first, a RUNPATH is inherited too, and the loader is itself the C library.
 *
 * $ORIGIN is expanded. Directories that depend on the CPU's model are left out: those named with $LIB or
 * $PLATFORM, and glibc-hwcaps. What a program opens with dlopen cannot be seen.
 */
#ifndef BASE_LIBRARIES_H
#define BASE_LIBRARIES_H

#include "base/elf.h"

#define LOADER_CACHE "/etc/ld.so.cache"

struct library_search {
    const char *library_path, *preload; /* the program's LD_LIBRARY_PATH and LD_PRELOAD, or NULL */
    const char *cache;                  /* LOADER_CACHE, but for tests */
    /* If set, only the names for which it holds are sought. The others are still listed. */
    bool (*sought)(const char *name);
    /*
     * If set, the cache and the default directories lie in it; see base/sysroot.h. Other absolute paths are
     * tried there first, and then on this host, as a cross linker writes them.
     */
    const char *sysroot;
};

struct library {
    char *name;
    char *path; /* NULL if it was not sought, or not found */
    struct elf elf;
    size_t needed_by; /* an index */
};

struct libraries {
    struct library *items;
    size_t count;
};

/*
 * The program, and then its libraries in the order of loading, each name once. Nothing if it is no ELF file.
 */
struct libraries libraries_find(const char *program, const struct library_search *search);
/*
 * Adds the files at `paths` and their libraries, as if file `owner` had opened them with dlopen. It passes
 * over those that are no ELF files for the program's machine.
 */
void libraries_open(struct libraries *found, const struct library_search *search, size_t owner,
                    const struct strings *paths);
void libraries_free(struct libraries *libraries);

bool libraries_uses_musl(const struct elf *program);
/* Whether the loader that the program names is there, and for its machine. `sysroot` may be "". */
bool libraries_has_loader(const struct elf *program, const char *sysroot);

/* The paths that the contents of a loader's cache hold for a name, best first. */
struct strings libraries_in_cache(struct reader cache, const char *name);

#endif
