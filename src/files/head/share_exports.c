#include "files/head/share_exports.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/file.h"
#include "base/sysroot.h"
#include "files/head.h"

struct candidate {
    struct exported exported;
    bool given; /* by the user, so it is kept whatever it lies in */
};

static struct {
    struct candidate *items;
    size_t count;
    char *home; /* its real path, or "" */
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

char *share_follow(const char *path)
{
    char *real = file_realpath(path);
    if (real)
        free(sysroot_resolve("", NULL, path, add_if_link));
    return real;
}

void share_offer(enum export_kind kind, const char *path)
{
    char *real = share_follow(path);
    if (real && real[1])
        add_candidate(kind, real, "", false);
    free(real);
}

bool share_lies_in_writable(const char *path)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i].exported.kind == EXPORT_WRITABLE &&
            sysroot_holds(list.items[i].exported.path, path) &&
            !sysroot_holds(list.items[i].exported.path, list.home))
            return true;
    return false;
}

/* False after a message. */
static bool add_given(const char *option, enum export_kind kind, const char *path)
{
    struct stat status;
    char *real = share_follow(path);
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
           !(candidate->given || share_is_environment(own->path));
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
        share_find_software(plan, list.home);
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
