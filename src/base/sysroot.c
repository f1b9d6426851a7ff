#include "base/sysroot.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

enum { MOST_LINKS = 40 };

struct walk {
    const char *sysroot;
    sysroot_visitor *visit;
    struct buffer real; /* empty for the root directory */
    int links;
};

bool sysroot_holds(const char *sysroot, const char *path)
{
    return text_starts(path, sysroot) && (path[strlen(sysroot)] == '/' || !path[strlen(sysroot)]);
}

static void leave_last_step(struct buffer *real)
{
    while (real->size && real->data[--real->size] != '/')
        continue;
}

static bool follow(struct walk *walk, const char *path);

static bool take_step(struct walk *walk, const char *name)
{
    put_format(&walk->real, "/%s", name);
    const char *path = buffer_text(&walk->real);
    struct stat status;
    char text[PATH_MAX];
    ssize_t size = file_lstat(path, &status) < 0 ? -1
                   : S_ISLNK(status.st_mode)     ? file_readlink(path, text, sizeof text)
                                                 : 0;
    if (size < 0)
        return false;
    bool restarts = size && *text == '/' && sysroot_holds(walk->sysroot, path);
    char *target = size ? text_format("%s%.*s", restarts ? walk->sysroot : "", (int)size, text) : NULL;
    if (walk->visit)
        walk->visit(path, &status, target);
    if (!target)
        return true;
    leave_last_step(&walk->real);
    errno = ELOOP;
    bool followed = ++walk->links <= MOST_LINKS && follow(walk, target);
    int error = errno;
    free(target);
    errno = error;
    return followed;
}

static bool follow(struct walk *walk, const char *path)
{
    struct strings steps = {0};
    strings_split(&steps, path, "/");
    if (*path == '/')
        walk->real.size = 0;
    bool good = true;
    for (uint32_t i = 0; i < steps.count && good; i++)
        if (text_equal(steps.items[i], ".."))
            leave_last_step(&walk->real);
        else if (!text_equal(steps.items[i], "."))
            good = take_step(walk, steps.items[i]);
    int error = errno;
    strings_free(&steps);
    errno = error;
    return good;
}

char *sysroot_resolve(const char *sysroot, const char *from, const char *path, sysroot_visitor *visit)
{
    struct walk walk = {.sysroot = sysroot, .visit = visit};
    char here[PATH_MAX];
    put_text(&walk.real, from && from[1] ? from : "");
    bool good =
        (from || *path == '/' || (getcwd(here, sizeof here) && follow(&walk, here))) && follow(&walk, path);
    put_text(&walk.real, walk.real.size ? "" : "/");
    if (good)
        return buffer_take(&walk.real);
    int error = errno;
    buffer_free(&walk.real);
    errno = error;
    return NULL;
}
