#include "files/node/stage_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"
#include "base/table.h"
#include "common/task.h"
#include "files/cache.h"

#define CURE "XDG_CACHE_HOME on that node chooses the place"

enum { LONGEST_CHECK = 3000, SUFFIX_SIZE = 8 };

static struct {
    const struct settings *settings;
    void (*note)(enum note, char *);
    enum { UNTRIED, USABLE, UNUSABLE } state;
    uint64_t admitted;
    char suffix[SUFFIX_SIZE + 2]; /* for the names of what this job is making */
    struct strings reserved;
    char *path;
    struct table names; /* by key: the name of a whole file */
} cache;

void stage_cache_start(const struct settings *settings, void (*note)(enum note, char *))
{
    cache.settings = settings;
    cache.note = note;
}

static void check_in_helper(void *context)
{
    (void)context;
    char *reason = cache_make();
    task_post_text(0, reason);
    free(reason);
}

static void hear_check(void *context, struct frame *frame)
{
    const char *reason = get_string(&frame->body);
    *(bool *)context = !*reason;
    if (*reason && cache.settings->verbose)
        cache.note(NOTE_VERBOSE, text_format("nothing is cached: %s; " CURE, reason));
}

/* The keeper cannot be abandoned without the job, so a helper is the first to touch the home. */
static bool check(void)
{
    bool usable = false;
    struct task_end end = {0};
    cache.path = cache_path("");
    WAITING_FOR(cache.path);
    task_run(
        &(struct task_plan){check_in_helper, hear_check, .context = &usable,
                            .timeout = GREATER(LESSER(LONGEST_CHECK, cache.settings->start_timeout / 2), 1),
                            .hang = HANG_CACHE, .subject = cache.path},
        &end);
    if (end.outcome == TASK_TOO_LONG)
        cache.note(NOTE_WARNING, text_copy(end.message));
    free(end.message);
    return usable;
}

const char *stage_cache_path(void)
{
    return cache.path;
}

static struct reader key_of(const char *name)
{
    return reader_of(name, STAGE_KEY_SIZE);
}

static void list_files(void)
{
    struct strings names = {0};
    file_list(cache.path, &names);
    for (uint32_t i = 0; i < names.count; i++)
        if (strcspn(names.items[i], "-") == STAGE_KEY_SIZE && names.items[i][STAGE_KEY_SIZE])
            table_set(&cache.names, key_of(names.items[i]),
                      reader_of(names.items[i], strlen(names.items[i])));
    strings_free(&names);
}

bool stage_cache_is_usable(void)
{
    if (cache.state == UNTRIED)
        cache.state = check() ? USABLE : UNUSABLE;
    return cache.state == USABLE;
}

bool stage_cache_admits(const struct stage_offer *offer)
{
    static bool noted;
    if (!stage_cache_is_usable())
        return false;
    if (!*cache.suffix) {
        cache.suffix[0] = '.';
        random_hex(cache.suffix + 1, SUFFIX_SIZE);
        list_files();
    }
    bool fits = offer->attributes.size <= cache.settings->cache_size - cache.admitted;
    cache.admitted += fits ? offer->attributes.size : 0;
    if (!fits && !noted && cache.settings->verbose)
        cache.note(NOTE_VERBOSE,
                   text_copy("the cache has no room for all of this job's files; see --cache-size"));
    noted |= !fits;
    return fits;
}

void stage_cache_make_room(void)
{
    if (cache.state == USABLE)
        cache_trim(cache.settings->cache_size);
}

void stage_cache_end(void)
{
    for (uint32_t i = 0; i < cache.reserved.count; i++)
        file_unlink(cache.reserved.items[i]);
    strings_free(&cache.reserved);
}

/* These three hand over a path. */

static char *listed_path(const struct stage_offer *offer)
{
    struct reader name = table_get(&cache.names, key_of(offer->key));
    return name.bad ? NULL : text_format("%s/%s", cache.path, name.data);
}

static char *path_for_contents(const struct stage_offer *offer, struct digest contents)
{
    digest_pad(&contents, offer->attributes.size);
    return text_format("%s/%s-%016llx", cache.path, offer->key,
                       (unsigned long long)digest_end(contents).high);
}

static char *reserved_path(const struct stage_offer *offer)
{
    return text_format("%s/%s%s", cache.path, offer->key, cache.suffix);
}

/* Another job may have put a new file at the cached name since it was opened. */
static bool link_open_file(const struct stat *opened, const char *cached, const char *path)
{
    struct stat status;
    if (file_link(cached, path) < 0)
        return false;
    if (file_lstat(path, &status) == 0 && status.st_ino == opened->st_ino)
        return true;
    file_unlink(path);
    return false;
}

/* Notes the use, or with a path borrows the file. One that another job has borrowed is left as it is. */
static bool use(int fd, const char *cached, const char *path)
{
    struct stat status;
    bool is_free =
        fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink == 1;
    bool borrowed = is_free && path && link_open_file(&status, cached, path);
    if (is_free && !borrowed)
        futimens(fd, NULL);
    flock(fd, LOCK_UN);
    return borrowed;
}

int stage_cache_open(const struct stage_offer *offer, const char *path, bool *borrowed)
{
    WAITING_FOR(cache.path);
    char *cached = listed_path(offer);
    int fd = cached ? file_open(cached, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    *borrowed = use(fd, cached, path);
    free(cached);
    return fd;
}

bool stage_cache_confirm(const struct stage_offer *offer, struct digest contents)
{
    char *listed = listed_path(offer), *due = path_for_contents(offer, contents);
    bool good = text_equal(listed, due);
    if (!good)
        file_unlink(listed);
    free(listed);
    free(due);
    return good;
}

bool stage_cache_reserve(const struct stage_offer *offer, const char *path)
{
    WAITING_FOR(cache.path);
    char *reserved = reserved_path(offer);
    int fd = file_create(reserved, O_WRONLY | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && ftruncate(fd, (off_t)offer->attributes.size) < 0)
        file_unlink(reserved);
    if (fd >= 0)
        strings_add(&cache.reserved, reserved);
    bool borrowed = use(fd, reserved, path);
    file_close(&fd);
    free(reserved);
    return borrowed;
}

int stage_cache_open_reserved(const struct stage_offer *offer)
{
    char *path = cache.state == USABLE ? reserved_path(offer) : NULL;
    int fd = path ? file_open(path, O_WRONLY | O_CLOEXEC) : -1;
    free(path);
    return fd;
}

void stage_cache_add(const struct stage_offer *offer, int *fd, struct digest contents, bool sure)
{
    WAITING_FOR(cache.path);
    char *made = reserved_path(offer), *path = path_for_contents(offer, contents);
    bool whole = close(*fd) == 0;
    *fd = -1;
    if (!sure || !whole || file_rename(made, path) < 0)
        file_unlink(made);
    free(made);
    free(path);
}
