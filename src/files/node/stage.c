/* Writes the files of --stage and --ship. */
#include "files/node.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "files/node/stage_cache.h"

/* Copying from the cache can take minutes, so the work is done in slices, between which orders are heard. */
enum { SLICE = 20, COPY_STEP = 64 << 10 };

static struct {
    struct link *link;
    uint32_t node;
    char *work;
    bool failed;

    struct buffer queue; /* the frames of MSG_STAGE that have yet to be acknowledged */
    size_t done;         /* bytes of the first one's body */
    uint32_t tag;        /* the first one's */
    struct timer slice;

    /* Where the entries under SHIPPED_ROOT go. While they are ROOT_WANTED, any that come are from before. */
    enum { ROOT_PLAIN, ROOT_WANTED, ROOT_IN_CACHE } root;
    struct stage_offer root_offer;
    bool may_cache_root;
    size_t awaited; /* files of the tree in the cache */

    /* The entry at hand. */
    char *path;
    const char *in_tree; /* the same, or NULL if it is not in the cache */
    bool skipped, doubtful;
    struct stage_offer offer;
    struct digest contents;
    int file, from_cache, to_cache;
} stage = {.file = -1, .from_cache = -1, .to_cache = -1};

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
    stage.work = text_format("%s/work", scratch);
    stage_cache_start(&job->settings, note);
    stage.failed = !*scratch || file_mkdir(stage.work, 0700) < 0;
    if (stage.failed)
        report(MSG_KEEPER_FAULT, 0,
               text_copy("cannot stage files: no temporary directory is writable and allows programs"));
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
    file_close(&stage.from_cache);
    file_close(&stage.to_cache);
}

static void choose_entry(const char *name)
{
    bool shipped = text_starts(name, SHIPPED_ROOT), in_tree = shipped && stage.root == ROOT_IN_CACHE;
    free(stage.path);
    stage.path = in_tree ? text_format("%s%s", stage_cache_root(), name + strlen(SHIPPED_ROOT))
                         : text_format("%s/%s", stage.work, name);
    stage.in_tree = in_tree ? stage.path : NULL;
    stage.skipped = shipped && stage.root == ROOT_WANTED;
}

static bool create_file(void)
{
    return (stage.file = file_create(stage.path, O_WRONLY | O_EXCL | O_CLOEXEC, 0600)) >= 0;
}

static bool finish_file(uint32_t mode)
{
    WAITING_FOR(stage.path);
    /* Some file systems tell of a full disk only now. */
    bool closed = stage.file < 0 || close(stage.file) == 0;
    stage.file = -1;
    return closed && file_chmod(stage.path, mode & 0777) == 0;
}

static bool link_root(void)
{
    stage.root = ROOT_PLAIN;
    choose_entry(SHIPPED_ROOT);
    return file_symlink(stage_cache_root(), stage.path) == 0;
}

static bool finish_tree_if_whole(void)
{
    if (stage.root != ROOT_IN_CACHE || stage.awaited)
        return true;
    stage_cache_seal_tree();
    return link_root();
}

/* The cache has failed. The shipped files come again, and then go into the scratch directory. */
static void give_up_tree(void)
{
    close_files();
    stage_cache_drop_tree();
    stage.may_cache_root = false;
    stage.root = ROOT_WANTED;
    stage.skipped = true;
    want(&stage.root_offer);
}

static bool take_root_offer(void)
{
    stage.root_offer = stage.offer;
    stage.may_cache_root = stage_cache_admits(&stage.offer);
    if (stage.may_cache_root && stage_cache_find_tree(&stage.offer))
        return link_root();
    stage.root = ROOT_WANTED;
    want(&stage.offer);
    return true;
}

static bool begin_root(void)
{
    stage.root =
        stage.may_cache_root && stage_cache_begin_tree(&stage.root_offer) ? ROOT_IN_CACHE : ROOT_PLAIN;
    choose_entry(SHIPPED_ROOT);
    return stage.in_tree || file_mkdir(stage.path, 0700) == 0;
}

static bool want_file(bool admitted)
{
    close_files();
    want(&stage.offer);
    stage.awaited += stage.in_tree != NULL;
    return (admitted && stage_cache_reserve(&stage.offer, stage.in_tree)) || !stage.in_tree;
}

/* A file of the staged directory is the ranks' to change, so it is always a copy. */
static bool take_offer(bool shipped)
{
    if (!stage.in_tree && !create_file())
        return false;
    if (shipped ? !stage.in_tree : !stage_cache_admits(&stage.offer))
        return want_file(false);
    stage.from_cache = stage_cache_open(&stage.offer, stage.in_tree, &stage.doubtful);
    if (stage.from_cache < 0)
        return want_file(true);
    if (stage.in_tree && !stage.doubtful)
        close_files();
    return true;
}

/* One step of copying a cached file, of checking it, or of both. */
static bool read_cached(void)
{
    WAITING_FOR(stage.path);
    char bytes[COPY_STEP];
    ssize_t got = file_read_some(stage.from_cache, stage_cache_path(), bytes, sizeof bytes);
    if (got > 0 && stage.doubtful)
        digest_add(&stage.contents, bytes, (size_t)got);
    if (got > 0)
        return stage.in_tree || file_write(stage.file, bytes, (size_t)got);
    if ((got < 0 || stage.doubtful) &&
        !stage_cache_confirm(&stage.offer, stage.in_tree, stage.from_cache, stage.contents))
        return want_file(true);
    file_close(&stage.from_cache);
    return stage.in_tree || finish_file(stage.offer.mode);
}

static bool end_offers(void)
{
    if (stage.root != ROOT_WANTED && !stage_cache_make_room() && stage.root == ROOT_IN_CACHE)
        give_up_tree();
    return finish_tree_if_whole();
}

static bool begin_fill(void)
{
    stage.to_cache = stage_cache_open_reserved(&stage.offer, stage.in_tree);
    return (stage.in_tree ? stage.to_cache : (stage.file = file_open(stage.path, O_WRONLY | O_CLOEXEC))) >= 0;
}

static void write_to_cache(struct reader bytes)
{
    WAITING_FOR(stage_cache_path());
    if (stage.to_cache >= 0 && file_write(stage.to_cache, bytes.data, bytes.size))
        digest_add(&stage.contents, bytes.data, bytes.size);
    else
        file_close(&stage.to_cache);
}

static bool write_data(struct reader bytes)
{
    write_to_cache(bytes);
    WAITING_FOR(stage.path);
    return stage.in_tree ? stage.to_cache >= 0 : file_write(stage.file, bytes.data, bytes.size);
}

static bool end_fill(bool sure)
{
    WAITING_FOR(stage.path);
    bool added = stage.to_cache >= 0 &&
                 stage_cache_add(&stage.offer, stage.in_tree, &stage.to_cache, stage.contents, sure);
    if (stage.in_tree) {
        stage.awaited--;
        return added && finish_tree_if_whole();
    }
    /* A copy from the cache that failed its check may have left more than has come now. */
    return ftruncate(stage.file, lseek(stage.file, 0, SEEK_CUR)) == 0 && finish_file(stage.offer.mode);
}

static bool apply(struct reader *records)
{
    enum stage_record kind = get_u8(records);
    if (kind == STAGE_DATA) {
        struct reader bytes = get_bytes(records);
        return stage.skipped || write_data(bytes);
    }
    const char *name = get_string(records), *target = kind == STAGE_LINK ? get_string(records) : "";
    uint32_t value = kind == STAGE_MODE ? get_u32(records) : kind == STAGE_FILLED ? get_u8(records) : 0;
    if (kind == STAGE_ROOT || kind == STAGE_OFFER || kind == STAGE_FILL) {
        stage.offer = get_stage_offer(records);
        stage.contents = (struct digest){0};
    }
    if (kind == STAGE_DIRECTORY && text_equal(name, SHIPPED_ROOT))
        return begin_root();
    choose_entry(name);
    if (stage.skipped)
        return true;
    switch (kind) {
    case STAGE_DIRECTORY:
        return file_mkdir(stage.path, 0700) == 0;
    case STAGE_LINK:
        return file_symlink(target, stage.path) == 0;
    case STAGE_FILE:
        return create_file();
    case STAGE_ROOT:
        return take_root_offer();
    case STAGE_OFFER:
        return take_offer(text_starts(name, SHIPPED_ROOT));
    case STAGE_OFFERED:
        return end_offers();
    case STAGE_FILL:
        return begin_fill();
    case STAGE_FILLED:
        return end_fill(value);
    default:
        return finish_file(value);
    }
}

static void fail(void)
{
    if (stage.in_tree) {
        give_up_tree();
        return;
    }
    stage.failed = true;
    report(MSG_KEEPER_FAULT, 0,
           text_format("cannot stage %s: %s; TMPDIR on that node chooses the place", stage.path,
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
    if (stage.from_cache < 0 && (stage.failed || !mine || !records.size || records.bad)) {
        link_post(stage.link, MSG_ACK, 0, frame.tag, NULL);
        buffer_consume(&stage.queue, stage.queue.size - queue.size);
        stage.done = 0;
        return true;
    }
    if (!(stage.from_cache >= 0 ? read_cached() : apply(&records)))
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
    if (!stage.work || **path == '/')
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
    char *root = text_format("%.*s%s", (int)(text_base_name(stage.work) - stage.work), stage.work,
                             text_base_name(SHIPPED_ROOT));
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
