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
#include "common/task.h"
#include "files/cache.h"

#define CURE "XDG_CACHE_HOME on that node chooses the place"

enum { LONGEST_CHECK = 3000, SUFFIX_SIZE = 8, TREE_TRIES = 3 };

static struct {
    const struct settings *settings;
    void (*note)(enum note, char *);
    enum { UNTRIED, USABLE, UNUSABLE } state;
    uint64_t admitted;
    bool grown;                   /* since the last trim */
    char suffix[SUFFIX_SIZE + 2]; /* for the names of what this job is making */
    struct strings reserved;
    char *path, *tree, *root;
    int lock;
    bool sealed;
} cache = {.lock = -1};

void stage_cache_start(const struct settings *settings, void (*note)(enum note, char *))
{
    cache.settings = settings;
    cache.note = note;
}

static void check_in_helper(void *context)
{
    (void)context;
    char *reason = cache_check(true);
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
    cache.path = cache_path("", "");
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

static void note_no_room(void)
{
    if (cache.settings->verbose)
        cache.note(NOTE_VERBOSE,
                   text_copy("the cache has no room for all of this job's files; see --cache-size"));
}

bool stage_cache_admits(const struct stage_offer *offer)
{
    static bool noted;
    if (cache.state == UNTRIED) {
        cache.state = check() ? USABLE : UNUSABLE;
        cache.suffix[0] = '.';
        random_hex(cache.suffix + 1, SUFFIX_SIZE);
    }
    if (cache.state != USABLE)
        return false;
    bool fits = offer->size <= cache.settings->cache_size - cache.admitted;
    cache.admitted += fits ? offer->size : 0;
    if (!fits && !noted)
        note_no_room();
    noted |= !fits;
    return fits;
}

void stage_cache_end(void)
{
    for (uint32_t i = 0; i < cache.reserved.count; i++) {
        file_unlink(cache.reserved.items[i]);
    }
    strings_free(&cache.reserved);
    if (!cache.sealed)
        stage_cache_drop_tree();
}

bool stage_cache_make_room(void)
{
    uint64_t limit = cache.settings->cache_size;
    bool fits = cache.state != USABLE || !(cache.grown || cache_exceeds(limit)) ||
                cache_trim(limit, cache.admitted) || !cache.grown;
    cache.grown = false;
    if (!fits) {
        note_no_room();
        stage_cache_end();
        cache_trim(limit, 0);
    }
    return fits;
}

static void forget_tree(void)
{
    WAITING_FOR(cache.path);
    file_close(&cache.lock);
    free(cache.tree);
    free(cache.root);
    cache.tree = cache.root = NULL;
}

static bool lock_tree(const char *name, bool make)
{
    cache.tree = cache_path("/trees/", name);
    cache.root = text_format("%s/root", cache.tree);
    if ((!make || file_mkdir(cache.tree, 0700) == 0) &&
        (cache.lock = cache_lock_tree(cache.tree, LOCK_SH)) >= 0 &&
        (make ? file_mkdir(cache.root, 0700) == 0 : cache_seal_tree(cache.tree, cache.lock, true)))
        return true;
    forget_tree();
    return false;
}

bool stage_cache_find_tree(const struct stage_offer *root)
{
    struct strings names = {0};
    char *folder = cache_path("/trees", "");
    file_list(folder, &names);
    for (uint32_t i = 0; i < names.count && !cache.sealed; i++)
        cache.sealed = text_starts(names.items[i], root->key) && lock_tree(names.items[i], false);
    strings_free(&names);
    free(folder);
    return cache.sealed;
}

bool stage_cache_begin_tree(const struct stage_offer *root)
{
    /* Until it is locked, another job's trim may take it for an abandoned one. */
    for (int i = 0; i < TREE_TRIES && !cache.tree; i++) {
        char *name = text_format("%s%s%d", root->key, cache.suffix, i);
        lock_tree(name, true);
        free(name);
    }
    cache.grown = true;
    return cache.tree;
}

const char *stage_cache_root(void)
{
    return cache.root;
}

void stage_cache_seal_tree(void)
{
    cache.sealed = cache_seal_tree(cache.tree, cache.lock, false);
}

void stage_cache_drop_tree(void)
{
    if (cache.tree)
        free(file_remove_tree(cache.tree));
    forget_tree();
}

/* Borrowed until the next call with the same `reserved`. */
static const char *path_of(const struct stage_offer *offer, bool reserved)
{
    static char *paths[2];
    char *name = text_format("%s%s", offer->key, reserved ? cache.suffix : "");
    free(paths[reserved]);
    paths[reserved] = cache_path("/files/", name);
    free(name);
    return paths[reserved];
}

static mode_t mode_of(const struct stage_offer *offer)
{
    return (offer->mode & 0555) | S_IRUSR;
}

static long checksum(struct digest contents)
{
    return (long)(digest_end(contents).high % 1000000000);
}

static bool stamp(int fd, struct digest contents)
{
    return futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {cache_stamp(), checksum(contents)}}) ==
           0;
}

static void discard(const struct stage_offer *offer, const char *in_tree)
{
    file_unlink(path_of(offer, false));
    if (in_tree)
        file_unlink(in_tree);
}

int stage_cache_open(const struct stage_offer *offer, const char *in_tree, bool *doubtful)
{
    WAITING_FOR(cache.path);
    struct stat status;
    const char *path = path_of(offer, false);
    /* The link comes first, so that the file that is checked is the one that the job gets. */
    if (in_tree && file_link(path, in_tree) < 0)
        return -1;
    int fd = file_open(in_tree ? in_tree : path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return -1;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_mode != (S_IFREG | mode_of(offer)) ||
        (uint64_t)status.st_size != offer->size) {
        file_close(&fd);
        discard(offer, in_tree);
        return -1;
    }
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_NOW}, {.tv_nsec = UTIME_OMIT}});
    *doubtful = status.st_mtime != cache_stamp();
    return fd;
}

bool stage_cache_confirm(const struct stage_offer *offer, const char *in_tree, int fd, struct digest contents)
{
    WAITING_FOR(cache.path);
    struct stat status;
    bool good = contents.size == offer->size && fstat(fd, &status) == 0 &&
                status.st_mtim.tv_nsec == checksum(contents);
    if (good)
        stamp(fd, contents);
    else
        discard(offer, in_tree);
    return good;
}

bool stage_cache_reserve(const struct stage_offer *offer, const char *in_tree)
{
    WAITING_FOR(cache.path);
    const char *path = in_tree ? in_tree : path_of(offer, true);
    int fd = file_create(path, O_WRONLY | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    if (!in_tree)
        strings_add(&cache.reserved, path);
    cache.grown = true;
    bool sized = ftruncate(fd, (off_t)offer->size) == 0;
    close(fd);
    return sized;
}

int stage_cache_open_reserved(const struct stage_offer *offer, const char *in_tree)
{
    return cache.state == USABLE ? file_open(in_tree ? in_tree : path_of(offer, true), O_WRONLY | O_CLOEXEC)
                                 : -1;
}

bool stage_cache_add(const struct stage_offer *offer, const char *in_tree, int *fd, struct digest contents,
                     bool sure)
{
    WAITING_FOR(cache.path);
    const char *made = in_tree ? in_tree : path_of(offer, true), *path = path_of(offer, false);
    bool whole = (contents.size == offer->size || ftruncate(*fd, (off_t)contents.size) == 0) &&
                 fchmod(*fd, mode_of(offer)) == 0;
    sure = sure && whole && stamp(*fd, contents);
    whole &= close(*fd) == 0;
    *fd = -1;
    struct stat other;
    /* If another job was quicker, the tree takes that one's file, so that the room is needed once. */
    if (sure && whole && file_link(made, path) < 0 && in_tree && file_lstat(path, &other) == 0 &&
        other.st_mtime == cache_stamp() && other.st_mtim.tv_nsec == checksum(contents))
        whole = file_unlink(made) == 0 && file_link(path, made) == 0;
    if (!in_tree)
        file_unlink(made);
    return whole;
}
