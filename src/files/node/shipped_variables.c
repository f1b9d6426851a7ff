#include "files/node/shipped_variables.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sysroot.h"
#include "common/locale.h"
#include "common/scratch.h"
#include "files/node/loader.h"
#include "files/wire/ship.h"

static bool has_copy(const char *path)
{
    char *copy = shipped_copies(path);
    bool has = *path == '/' && file_access(copy, F_OK) == 0;
    free(copy);
    return has;
}

static bool is_in_one_of(const struct strings *trees, const char *path)
{
    for (uint32_t i = 0; i < trees->count; i++)
        if (sysroot_holds(trees->items[i], path))
            return has_copy(path);
    return false;
}

/* The loader's variables stay, since the node's own programs obey them too. */
static void point_at_copies(const struct ship_notes *notes, const char *entry, struct environment *env)
{
    const char *value = strchrnul(entry, '=');
    if (!strchr(value, '/') || environ_classify(entry) != ENVIRON_ORDINARY || text_starts(entry, "LD_") ||
        text_starts(entry, "PATH="))
        return;
    struct buffer changed = {0};
    char *list = text_copy(value + 1);
    for (char *rest = list; rest;) {
        const char *path = strsep(&rest, ":");
        /* The node's own directory stays behind the copy, for the modules that were not shipped. */
        if (text_starts(entry, "PYTHONPATH=") && is_in_one_of(&notes->python_sites, path))
            put_format(&changed, "%s%s:", shipped_root(), path);
        put_format(&changed, "%s%s%s", is_in_one_of(&notes->trees, path) ? shipped_root() : "", path,
                   rest ? ":" : "");
    }
    if (!text_equal(buffer_text(&changed), value + 1))
        environment_set(env, ORIGIN_NODE, "%.*s=%s", (int)(value - entry), entry, buffer_text(&changed));
    buffer_free(&changed);
    free(list);
}

/* The copies of PATH's directories come before the node's own, and those of other programs after them. */
static void set_path(const struct ship_notes *notes, struct environment *env)
{
    const char *path = strings_value(&env->entries, "PATH");
    struct strings own = {0}, before = {0}, after = {0};
    path = path ? path : "/usr/local/bin:/usr/bin:/bin";
    strings_split(&own, path, ":");
    strings_add_all(&before, &notes->path);
    for (uint32_t i = 0; i < own.count; i++)
        if (has_copy(own.items[i]))
            strings_add_once(&before, own.items[i]);
    for (uint32_t i = 0; i < notes->program_count; i++) {
        const char *program = notes->programs[i].path;
        char *directory = mem_copy(program, (size_t)(text_base_name(program) - program - 1));
        if (*directory && !strings_have(&before, directory))
            strings_add_once(&after, directory);
        free(directory);
    }
    char *first = shipped_join_copies(&before), *last = shipped_join_copies(&after);
    if (*first || *last)
        environment_set(env, ORIGIN_NODE, "PATH=%s%s%s%s%s", first, *first ? ":" : "", path, *last ? ":" : "",
                        last);
    free(first);
    free(last);
    strings_free(&own);
    strings_free(&before);
    strings_free(&after);
}

/* With LOCPATH, glibc no longer looks into its archive. So it is set only on a node that lacks a locale. */
static void set_locales(const struct ship_notes *notes, struct environment *env)
{
    const char *own = strings_value(&env->entries, "LOCPATH");
    bool lacking = false;
    for (uint32_t i = 0; i < notes->locales.count; i++)
        lacking |= !locale_is_installed(notes->locales.items[i]);
    if (lacking)
        environment_set(env, ORIGIN_NODE, "LOCPATH=%s%s%s%s" LOCALE_DIRECTORY, own ? own : "", own ? ":" : "",
                        shipped_root(), notes->loading.sysroot);
}

void shipped_set_variables(const struct ship_notes *notes, struct environment *env)
{
    for (uint32_t i = 0; i < env->entries.count; i++)
        point_at_copies(notes, env->entries.items[i], env);
    if (notes->program_count)
        set_path(notes, env);
    set_locales(notes, env);
    for (uint32_t i = 0; i < notes->variables.count; i++) {
        const char *entry = notes->variables.items[i], *paths = strchrnul(entry, '=');
        char *value = *paths && paths[1] ? shipped_copies(paths + 1) : text_copy(shipped_root());
        if (!text_starts(entry, SHIP_GCONV "=") || file_access(paths + 1, F_OK) < 0)
            environment_set(env, ORIGIN_FORCED, "%.*s=%s", (int)(paths - entry), entry, value);
        free(value);
    }
    environment_set(env, ORIGIN_FORCED, "MPILITE_SHIP_ROOT=%s", shipped_root());
    /* Open MPI does not start without it. */
    if (!strings_value(&env->entries, "HOME"))
        environment_set(env, ORIGIN_NODE, "HOME=%s", scratch_for_staging());
}
