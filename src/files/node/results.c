#include "files/node/results.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/table.h"
#include "files/wire/fetch.h"
#include "files/wire/stage.h"

enum { LONGEST_TICK = 2100, DIRECTORY_STAMP = 2 };

/* What an entry was like at the last set. */
struct note {
    uint64_t stamp; /* a file's file_stamp, or DIRECTORY_STAMP */
    uint64_t sum;   /* its checksum if a write might not change its stamp, and else 0 */
    uint32_t walk;  /* the last one that met it */
};

static struct {
    char *directory;
    bool in_memory;
    struct table notes;    /* by name: the path in the staged directory */
    struct buffer names;   /* of those, each a string */
    struct buffer met;     /* the same for the last walk */
    struct buffer changes; /* that it found: each a name and a note */
    uint64_t last_change;
} known;

static struct {
    uint32_t number;
    bool noting, going_on;    /* before the first rank; while ranks are left */
    bool shipped;             /* among the files of --ship */
    uint64_t since;           /* for a dead job: what was changed before this is no result */
    struct buffer path, name; /* of the entry at hand */
    dev_t device;
    struct results *found;
    uint32_t skipped;
    char *first_skipped;
} walk;

static uint64_t nanoseconds_of(const struct timespec *time)
{
    return (uint64_t)time->tv_sec * 1000000000 + (uint64_t)time->tv_nsec;
}

int results_open(const char *path)
{
    struct stat status;
    int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = file_open(path, flags);
    if (fd >= 0 || errno != EACCES || file_lstat(path, &status) < 0)
        return fd;
    file_chmod(path, status.st_mode | S_IRUSR);
    return file_open(path, flags);
}

static uint64_t checksum(void)
{
    struct digest digest = {0};
    digest_add_file(&digest, buffer_text(&walk.path));
    return digest_end(digest).high | 1;
}

/* A write through mmap may change none of a file's times: on tmpfs, and on a disk once the page is dirty. */
static bool may_change_unseen(const struct stat *status)
{
    if (!S_ISREG(status->st_mode) || (known.in_memory && (status->st_mode & S_IWUSR || geteuid() == 0)))
        return S_ISREG(status->st_mode);
    int fd = walk.noting ? -1 : results_open(buffer_text(&walk.path));
    bool is_open = fd >= 0 && file_has_writer(fd, buffer_text(&walk.path));
    file_close(&fd);
    return is_open;
}

static uint64_t stamp_of(struct stat status)
{
    /* A shipped file may be a link to the cache. Its ctime then changes when the cache lets go of it. */
    if (walk.shipped && !(status.st_mode & S_IWUSR))
        status.st_ctim = status.st_mtim;
    return S_ISDIR(status.st_mode) ? DIRECTORY_STAMP : file_stamp(&status);
}

/* While noting, nothing is a result. A directory is one only if it is new. */
static bool is_result(const struct stat *status)
{
    if (!known.directory)
        return !walk.since || (!S_ISDIR(status->st_mode) && nanoseconds_of(&status->st_ctim) >= walk.since);
    struct reader key = reader_of(walk.name.data, walk.name.size), bytes = table_get(&known.notes, key);
    struct note old = {0}, now = {stamp_of(*status), 0, walk.number};
    if (!bytes.bad) {
        memcpy(&old, bytes.data, sizeof old);
        old.walk = walk.number;
        table_set(&known.notes, key, reader_of(&old, sizeof old));
    }
    now.sum = now.stamp == old.stamp && old.sum ? checksum() : 0;
    bool changed = now.stamp != old.stamp || now.sum != old.sum;
    if (!walk.going_on)
        return changed;
    put_string(&known.met, buffer_text(&walk.name));
    if (changed) {
        now.sum = now.sum || !may_change_unseen(status) ? now.sum : checksum();
        known.last_change = GREATER(known.last_change, nanoseconds_of(&status->st_ctim));
        put_string(&known.changes, buffer_text(&walk.name));
        put_raw(&known.changes, &now, sizeof now);
    }
    return changed && !walk.noting;
}

static void note_problem(void)
{
    if (!walk.found->problem && !walk.noting && errno != ENOENT)
        walk.found->problem = text_format("cannot read %s: %s", buffer_text(&walk.path), strerror(errno));
}

static void put_record(enum fetch_record kind, const char *name, const struct stat *status)
{
    put_u8(&walk.found->records, kind);
    put_string(&walk.found->records, name);
    put_attributes(&walk.found->records, attributes_of(status));
    walk.found->files += kind != FETCH_ENTER;
}

static void visit(int parent, const char *name);

static void visit_contents(const struct stat *status)
{
    const char *path = buffer_text(&walk.path);
    if (!walk.noting && (status->st_mode & (S_IRUSR | S_IXUSR)) != (S_IRUSR | S_IXUSR))
        file_chmod(path, status->st_mode | S_IRUSR | S_IXUSR);
    DIR *stream = file_opendir(path);
    size_t path_size = walk.path.size, name_size = walk.name.size;
    for (struct dirent *entry; stream && (errno = 0, entry = readdir(stream));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, "..") ||
            is_private_folder(entry->d_name))
            continue;
        put_format(&walk.path, "/%s", entry->d_name);
        put_format(&walk.name, "%s%s", name_size ? "/" : "", entry->d_name);
        visit(dirfd(stream), entry->d_name);
        walk.path.size = path_size;
        walk.name.size = name_size;
    }
    if (errno)
        note_problem();
    if (stream)
        closedir(stream);
}

/* A staged directory is listed only for the sake of results in it. */
static void visit_directory(const char *name, const struct stat *status)
{
    struct buffer *records = &walk.found->records;
    size_t before = records->size;
    bool wanted = is_result(status);
    put_record(FETCH_ENTER, name, status);
    size_t entered = records->size;
    visit_contents(status);
    if (wanted || records->size > entered)
        put_u8(records, FETCH_LEAVE);
    else
        records->size = before;
}

static void visit_link(int parent, const char *name, const struct stat *status)
{
    static char target[PATH_MAX];
    ssize_t size = readlinkat(parent, name, target, sizeof target - 1);
    if (size < 0) {
        note_problem();
        return;
    }
    target[size] = '\0';
    put_record(FETCH_LINK, name, status);
    put_string(&walk.found->records, target);
}

/*
 * A bind mount has its parent's device. A rename of "." always fails, but first of all for crossing a
 * mount.
 */
static bool is_mount(int parent, const char *name, const struct stat *status)
{
    char *inside = text_format("%s/.", name);
    bool mount =
        status->st_dev != walk.device || (renameat(parent, inside, parent, ".") < 0 && errno == EXDEV);
    free(inside);
    return mount;
}

static void visit(int parent, const char *name)
{
    WAITING_FOR(buffer_text(&walk.path));
    struct stat status;
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        note_problem();
    } else if (S_ISDIR(status.st_mode) && !is_mount(parent, name, &status)) {
        visit_directory(name, &status);
    } else if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode)) {
        if (!walk.skipped++)
            walk.first_skipped = text_copy(buffer_text(&walk.name));
    } else if (!is_result(&status)) {
        return;
    } else if (S_ISLNK(status.st_mode)) {
        visit_link(parent, name, &status);
    } else {
        put_record(FETCH_FILE, name, &status);
        put_string(&walk.found->records, buffer_text(&walk.path));
        walk.found->bytes += LESSER((uint64_t)status.st_size, (uint64_t)status.st_blocks * 512);
    }
}

/* With a name, the directory is itself an entry. */
static void visit_top(const char *directory, const char *name)
{
    struct stat status;
    walk.path.size = walk.name.size = 0;
    put_text(&walk.path, directory);
    put_text(&walk.name, name);
    WAITING_FOR(buffer_text(&walk.path));
    if (file_lstat(buffer_text(&walk.path), &status) < 0) {
        note_problem();
        return;
    }
    walk.device = status.st_dev;
    if (S_ISDIR(status.st_mode) && *name)
        visit_directory(name, &status);
    else if (S_ISDIR(status.st_mode))
        visit_contents(&status);
}

static void visit_all(struct results *results, const char *directory, uint64_t shipped_since)
{
    walk.found = results;
    walk.number++;
    walk.since = 0;
    walk.shipped = false;
    visit_top(directory, "");
    size_t before = results->records.size;
    walk.since = shipped_since;
    walk.shipped = true;
    char *root = text_sibling(directory, text_base_name(SHIPPED_ROOT));
    visit_top(root, SHIPPED_RESULTS);
    free(root);
    results->beside_shipped |= results->records.size > before;
    if (walk.skipped && !results->warning)
        results->warning = text_format("--fetch leaves out FIFOs, sockets, devices and mounts: '%s'%s",
                                       walk.first_skipped, walk.skipped > 1 ? " and more" : "");
    free(walk.first_skipped);
    walk.first_skipped = NULL;
    walk.skipped = 0;
    walk.found = NULL;
}

/* Times are coarse: a few milliseconds, or on old file systems a second or two. */
static void await_next_tick(void)
{
    WAITING_FOR(known.directory);
    struct stat status;
    for (int waited = 0; waited < LONGEST_TICK; waited++) {
        if (utimensat(AT_FDCWD, known.directory, NULL, 0) < 0 || file_stat(known.directory, &status) < 0 ||
            nanoseconds_of(&status.st_ctim) > known.last_change)
            return;
        nanosleep(&(struct timespec){0, 1000L * 1000}, NULL);
    }
}

static bool is_gone(const char *name)
{
    struct note note;
    memcpy(&note, table_get(&known.notes, table_key(name)).data, sizeof note);
    return note.walk != walk.number;
}

struct results results_find(bool go_on)
{
    struct results results = {0};
    walk.going_on = go_on;
    known.met.size = known.changes.size = known.last_change = 0;
    visit_all(&results, known.directory, 0);
    for (struct reader names = reader_of(known.names.data, known.names.size); names.size;) {
        const char *name = get_string(&names);
        if (is_gone(name)) {
            put_u8(&results.records, FETCH_GONE);
            put_string(&results.records, name);
        }
    }
    if (go_on)
        await_next_tick();
    return results;
}

void results_accept(void)
{
    for (struct reader names = reader_of(known.names.data, known.names.size); names.size;) {
        const char *name = get_string(&names);
        if (is_gone(name))
            table_remove(&known.notes, table_key(name));
    }
    for (struct reader changes = reader_of(known.changes.data, known.changes.size); changes.size;) {
        struct reader name = table_key(get_string(&changes));
        table_set(&known.notes, name, get_raw(&changes, sizeof(struct note)));
    }
    buffer_free(&known.names);
    buffer_free(&known.changes);
    known.names = known.met;
    known.met = (struct buffer){0};
}

void results_note_staged(const char *directory)
{
    WAITING_FOR(directory);
    int fd = file_open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    known.directory = text_copy(directory);
    known.in_memory = file_is_in_memory(fd, directory);
    file_close(&fd);
    walk.noting = true;
    struct results none = results_find(true);
    walk.noting = false;
    results_free(&none);
    results_accept();
}

void results_add_kept(struct results *results, const char *directory, const struct timespec *held_since,
                      const struct strings *names)
{
    walk.found = results;
    for (uint32_t i = 0; i < names->count; i++)
        put_record(FETCH_ENTER, names->items[i], &(struct stat){.st_mtim = *held_since});
    visit_all(results, directory, nanoseconds_of(held_since));
    for (uint32_t i = 0; i < names->count; i++)
        put_u8(&results->records, FETCH_LEAVE);
}

void results_free(struct results *results)
{
    buffer_free(&results->records);
    free(results->problem);
    free(results->warning);
    *results = (struct results){0};
}
