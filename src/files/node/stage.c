/* Writes the files of --stage and --ship. */
#include "files/node.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/sparse.h"
#include "common/scratch.h"
#include "files/node/stage_cache.h"

/* Copying from the cache can take minutes, so the work is done in slices, between which orders are heard. */
enum { SLICE = 20, COPY_STEP = 128 << 10 };

static struct {
    struct link *link;
    uint32_t node;
    char *work;
    bool failed;

    struct buffer queue; /* the frames of MSG_STAGE that have yet to be acknowledged */
    size_t done;         /* bytes of the first one's body */
    uint32_t tag;        /* the first one's */
    struct timer slice;

    /* The entry at hand. */
    char *path;
    struct stage_offer offer;
    struct digest contents;
    bool borrowable, borrowed; /* the job's file may be, or is, a link to the cache's */
    int file, to_cache;
    struct sparse from_cache;
} stage = {.file = -1, .to_cache = -1, .from_cache.fd = -1};

bool stage_has_begun(void)
{
    return stage.work != NULL;
}

/* Frees the text. */
static void report(enum message type, uint32_t tag, char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    link_post(stage.link, type, 0, tag, &body);
    free(text);
}

static void note(enum note level, char *text)
{
    report(MSG_NOTE, level, text);
}

void stage_open(const struct job *job, uint32_t node, struct link *link, const char *scratch)
{
    stage.link = link;
    stage.node = node;
    stage.work = scratch_staged_in(scratch);
    stage_cache_start(&job->settings, note);
    stage.failed = !*scratch || file_mkdir(stage.work, 0700) < 0;
    if (stage.failed)
        report(MSG_KEEPER_FAULT, 0,
               *job->settings.tmpdir
                   ? text_format(
                         "cannot stage files: --tmpdir %s is missing, is not writable, or allows no programs",
                         job->settings.tmpdir)
                   : text_copy("cannot stage files: no temporary directory is writable and allows programs"));
}

static void want(const struct stage_offer *offer)
{
    struct buffer row = {0};
    put_u32(&row, offer->number);
    put_strings(&row, &(struct strings){0});
    link_post(stage.link, MSG_ROW, 0, stage.tag, &row);
}

static void close_files(void)
{
    WAITING_FOR(stage.path);
    file_close(&stage.file);
    file_close(&stage.from_cache.fd);
    file_close(&stage.to_cache);
}

static bool create_file(void)
{
    return (stage.file = file_create(stage.path, O_WRONLY | O_EXCL | O_CLOEXEC, 0600)) >= 0;
}

/* For the open file, or else for a directory or a borrowed file. Not every file system can keep a time. */
static bool finish(struct attributes attributes)
{
    WAITING_FOR(stage.path);
    bool sized = stage.file < 0 || ftruncate(stage.file, (off_t)attributes.size) == 0;
    /* Some file systems tell of a full disk only now. */
    bool closed = stage.file < 0 || close(stage.file) == 0;
    stage.file = -1;
    if (!sized || !closed)
        return false;
    file_set_time(stage.path, attributes.time);
    return file_chmod(stage.path, attributes.mode) == 0;
}

static bool write_data(uint64_t offset, struct reader bytes)
{
    if (stage.to_cache >= 0 || stage.from_cache.fd >= 0) {
        WAITING_FOR(stage_cache_path());
        digest_pad(&stage.contents, offset);
        digest_add(&stage.contents, bytes.data, bytes.size);
        if (stage.to_cache >= 0 && !stage.borrowed && !sparse_write(stage.to_cache, offset, bytes))
            file_close(&stage.to_cache);
    }
    WAITING_FOR(stage.path);
    return stage.file < 0 || sparse_write(stage.file, offset, bytes);
}

/* The name under which the job may borrow the file from the cache, or NULL. */
static const char *borrowing_path(void)
{
    return stage.borrowable ? stage.path : NULL;
}

/* The job's file is made at once, because its directory may be closed before the bytes come. */
static bool want_file(bool admitted)
{
    close_files();
    file_unlink(stage.path);
    want(&stage.offer);
    bool made = (admitted && stage_cache_reserve(&stage.offer, borrowing_path())) || create_file();
    close_files();
    return made;
}

static bool take_offer(void)
{
    bool admitted = stage_cache_admits(&stage.offer);
    int cached = admitted ? stage_cache_open(&stage.offer, borrowing_path(), &stage.borrowed) : -1;
    if (!sparse_begin(&stage.from_cache, cached, stage_cache_path()))
        return want_file(admitted);
    return stage.borrowed || create_file();
}

static bool is_as_offered(const struct stat *status)
{
    return file_time(status) == stage.offer.attributes.time &&
           (status->st_mode & 07777) == stage.offer.attributes.mode;
}

/* One step of checking a cached file, and of copying it unless it is borrowed. */
static bool read_cached(void)
{
    static char bytes[COPY_STEP];
    struct sparse *cached = &stage.from_cache;
    ssize_t got = sparse_read(cached, stage_cache_path(), bytes, sizeof bytes);
    if (got > 0)
        return write_data(cached->at - (uint64_t)got, reader_of(bytes, (size_t)got));
    file_close(&cached->fd);
    if (stage_cache_confirm(&stage.offer, stage.contents))
        return (stage.borrowed && is_as_offered(&cached->status)) || finish(stage.offer.attributes);
    return want_file(true);
}

static bool begin_fill(void)
{
    WAITING_FOR(stage.path);
    struct stat own, cached;
    stage.to_cache = stage_cache_open_reserved(&stage.offer);
    stage.file = file_open(stage.path, O_WRONLY | O_CLOEXEC);
    if (stage.file < 0 || fstat(stage.file, &own) < 0)
        return false;
    stage.borrowed =
        fstat(stage.to_cache, &cached) == 0 && own.st_dev == cached.st_dev && own.st_ino == cached.st_ino;
    return true;
}

static bool end_fill(bool sure)
{
    if (stage.to_cache >= 0)
        stage_cache_add(&stage.offer, &stage.to_cache, stage.contents, sure);
    return finish(stage.offer.attributes);
}

static bool make_link(struct reader *records)
{
    const char *target = get_string(records);
    if (file_symlink(target, stage.path) < 0)
        return false;
    file_set_time(stage.path, (int64_t)get_u64(records));
    if (get_u8(records) && file_access(target, F_OK) < 0)
        note(NOTE_WARNING,
             text_format(
                 "a staged link leads to %s, which this node lacks; a relative link would bring a copy",
                 target));
    return true;
}

static bool apply(struct reader *records)
{
    enum stage_record kind = get_u8(records);
    if (kind == STAGE_DATA) {
        uint64_t offset = get_u64(records);
        return write_data(offset, get_bytes(records));
    }
    const char *name = get_string(records);
    free(stage.path);
    stage.path = text_format("%s/%s", stage.work, name);
    /* Ranks often change a staged file, which would cost the cache its copy. */
    stage.borrowable = text_starts(name, SHIPPED_ROOT "/");
    stage.borrowed = false;
    if (kind == STAGE_OFFER || kind == STAGE_FILL) {
        stage.offer = get_stage_offer(records);
        stage.contents = (struct digest){0};
    }
    switch (kind) {
    case STAGE_DIRECTORY:
        return file_mkdir(stage.path, 0700) == 0 || errno == EEXIST;
    case STAGE_LINK:
        return make_link(records);
    case STAGE_FILE:
        return create_file();
    case STAGE_OFFER:
        return take_offer();
    case STAGE_OFFERED:
        stage_cache_make_room();
        return true;
    case STAGE_FILL:
        return begin_fill();
    case STAGE_FILLED:
        return end_fill(get_u8(records));
    default:
        return finish(get_attributes(records));
    }
}

static void fail(void)
{
    stage.failed = true;
    report(MSG_KEEPER_FAULT, 0,
           text_format("cannot stage %s: %s; --tmpdir, or TMPDIR on that node, chooses the place", stage.path,
                       strerror(errno)));
    close_files();
}

/* Returns false if there is nothing to do. */
static bool step(void)
{
    struct frame frame;
    struct reader queue = reader_of(stage.queue.data, stage.queue.size);
    if (!get_frame(&queue, &frame))
        return false;
    struct reader records = frame.body;
    stage.tag = frame.tag;
    get_raw(&records, stage.done);
    bool mine = stage.done || stage_is_for(&records, stage.node, 1);
    if (stage.from_cache.fd < 0 && (stage.failed || !mine || !records.size || records.bad)) {
        link_post(stage.link, MSG_ACK, 0, frame.tag, NULL);
        buffer_consume(&stage.queue, stage.queue.size - queue.size);
        stage.done = 0;
        return true;
    }
    if (!(stage.from_cache.fd >= 0 ? read_cached() : apply(&records)))
        fail();
    stage.done = frame.body.size - records.size;
    return true;
}

static void work(void *context)
{
    bool more;
    for (uint64_t began = boot_clock(); (more = step()) && boot_clock() - began < SLICE;)
        continue;
    if (more)
        timer_start(&stage.slice, 1, work, context);
}

void stage_receive(const struct frame *frame)
{
    put_frame(&stage.queue, frame);
    if (!timer_running(&stage.slice))
        work(NULL);
}

void stage_resolve(char **path)
{
    if (!stage.work || directory_is_rooted(*path))
        return;
    char *relative = *path;
    *path = text_format("%s/%s", stage.work, relative);
    free(relative);
}

static void add_both_names(struct strings *names, const char *path)
{
    char *real = file_realpath(path);
    if (!real)
        return;
    strings_add(names, path);
    strings_take(names, real);
}

struct node_paths stage_paths(void)
{
    struct node_paths paths = {0};
    if (!stage.work)
        return paths;
    char *root = text_sibling(stage.work, text_base_name(SHIPPED_ROOT));
    add_both_names(&paths.staged, stage.work);
    add_both_names(&paths.shipped, root);
    free(root);
    return paths;
}

void stage_stop(void)
{
    stage.failed = true;
    timer_stop(&stage.slice);
}

void stage_end(void)
{
    stage_stop();
    close_files();
    stage_cache_end();
}
