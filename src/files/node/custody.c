#include "files/node/custody.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "common/scratch.h"
#include "files/node.h"

/* The links point to the version of this layout. A link needs no room on a disk that is full. */
#define RESULTS_VERSION "version-1"

static bool make_link(const char *name)
{
    char *link = text_format("%s/%s", scratch_for_staging(), name);
    bool made = file_symlink(RESULTS_VERSION, link) == 0;
    free(link);
    return made;
}

bool custody_hold(void)
{
    return make_link(SCRATCH_RESULTS);
}

void custody_forgo_shipped(void)
{
    make_link(SCRATCH_FORGONE);
}

char *custody_release(const char *path)
{
    char *link = text_format("%s/" SCRATCH_RESULTS, path);
    char *problem = file_unlink(link) == 0 || errno == ENOENT
                        ? NULL
                        : text_format("cannot remove %s: %s", path, strerror(errno));
    free(link);
    return problem;
}

struct timespec custody_held_since(const char *path)
{
    struct stat status = {0};
    char *link = text_format("%s/" SCRATCH_RESULTS, path);
    file_lstat(link, &status);
    free(link);
    return status.st_ctim;
}

struct strings custody_list_kept(void)
{
    struct strings all = scratch_list(), kept = {0};
    for (uint32_t i = 0; i < all.count; i++) {
        char *results = scratch_results_in(all.items[i]);
        if (results && scratch_examine(all.items[i]) == SCRATCH_DEAD)
            strings_add(&kept, all.items[i]);
        free(results);
    }
    strings_free(&all);
    return kept;
}
