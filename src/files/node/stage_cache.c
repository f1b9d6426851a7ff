#include "files/node/stage_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/spawn.h"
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

static void check_in_helper(int fd, void *context)
{
    (void)context;
    char *reason = cache_check(true);
    file_write(fd, reason ? reason : "", reason ? strlen(reason) + 1 : 1);
    free(reason);
}

/* The keeper cannot be abandoned without the job, so a helper is the first to touch the home. */
static bool check(void)
{
    struct helper helper;
    char reason[512] = "mpilite-helper failed";
    cache.path = cache_path("", "");
    uint32_t patience = LESSER(LONGEST_CHECK, cache.settings->start_timeout / 2);
    bool hangs = false;
    if (helper_start(&helper, &(struct helper_task){.run = check_in_helper})) {
        helper_waits_for(cache.path);
        hangs = poll(&(struct pollfd){helper.fd, POLLIN, 0}, 1, (int)patience) == 0;
        if (!hangs)
            (void)!read(helper.fd, reason, sizeof reason - 1);
        helper_stop(&helper);
        close(helper.fd);
    }
    if (hangs)
        cache.note(NOTE_WARNING, text_format("%s does not answer, so nothing is cached; " CURE, cache.path));
    else if (*reason && cache.settings->verbose)
        cache.note(NOTE_VERBOSE, text_format("nothing is cached: %s; " CURE, reason));
    return !*reason;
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
        helper_waits_for(cache.reserved.items[i]);
        unlink(cache.reserved.items[i]);
    }
    strings_free(&cache.reserved);
    if (!cache.sealed)
        stage_cache_drop_tree();
    helper_waits_for(NULL);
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
    file_close(&cache.lock);
    free(cache.tree);
    free(cache.root);
    cache.tree = cache.root = NULL;
}

static bool lock_tree(const char *name, bool make)
{
    cache.tree = cache_path("/trees/", name);
    cache.root = text_format("%s/root", cache.tree);
    helper_waits_for(cache.tree);
    if ((!make || mkdir(cache.tree, 0700) == 0) && (cache.lock = cache_lock_tree(cache.tree, LOCK_SH)) >= 0 &&
        (make ? mkdir(cache.root, 0700) == 0 : cache_seal_tree(cache.tree, cache.lock, true)))
        return true;
    forget_tree();
    return false;
}

bool stage_cache_find_tree(const struct stage_offer *root)
{
    struct strings names = {0};
    char *folder = cache_path("/trees", "");
    helper_waits_for(folder);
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
    helper_waits_for(paths[reserved]);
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
    unlink(path_of(offer, false));
    if (in_tree)
        unlink(in_tree);
}

int stage_cache_open(const struct stage_offer *offer, const char *in_tree, bool *doubtful)
{
    struct stat status;
    const char *path = path_of(offer, false);
    /* The link comes first, so that the file that is checked is the one that the job gets. */
    if (in_tree && link(path, in_tree) < 0)
        return -1;
    int fd = open(in_tree ? in_tree : path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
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
    const char *path = in_tree ? in_tree : path_of(offer, true);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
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
    return cache.state == USABLE ? open(in_tree ? in_tree : path_of(offer, true), O_WRONLY | O_CLOEXEC) : -1;
}

bool stage_cache_add(const struct stage_offer *offer, const char *in_tree, int *fd, struct digest contents,
                     bool sure)
{
    const char *made = in_tree ? in_tree : path_of(offer, true), *path = path_of(offer, false);
    bool whole = (contents.size == offer->size || ftruncate(*fd, (off_t)contents.size) == 0) &&
                 fchmod(*fd, mode_of(offer)) == 0;
    sure = sure && whole && stamp(*fd, contents);
    whole &= close(*fd) == 0;
    *fd = -1;
    struct stat other;
    /* If another job was quicker, the tree takes that one's file, so that the room is needed once. */
    if (sure && whole && link(made, path) < 0 && in_tree && lstat(path, &other) == 0 &&
        other.st_mtime == cache_stamp() && other.st_mtim.tv_nsec == checksum(contents))
        whole = unlink(made) == 0 && link(path, made) == 0;
    if (!in_tree)
        unlink(made);
    return whole;
}
