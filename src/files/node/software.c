#include "files/node/software.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "files/node/fuse.h"

/* A file's number is its index. */
struct file {
    struct share_entry entry; /* with a mode of 0 it has gone from the head */
    uint32_t parent;
    uint32_t first, count; /* a directory's files, sorted by name */
    uint32_t successor;    /* the file that has taken its name since, or 0 */
    bool listed;
};

static struct {
    struct software_hooks hooks;
    const struct exports *exports;
    const struct strings *own;
    struct file *files;
    uint32_t count;
    struct buffer reply;
} software;

void software_start(const struct software_hooks *hooks, const struct exports *exports,
                    const struct strings *own)
{
    software.hooks = *hooks;
    software.exports = exports;
    software.own = own;
    while (software.count <= FUSE_ROOT)
        *APPEND(software.files, software.count) = (struct file){.entry = {"", "", .mode = S_IFDIR | 0500}};
}

static void put_path(struct buffer *path, uint32_t number)
{
    const struct file *file = &software.files[number];
    if (number == FUSE_ROOT)
        return;
    put_path(path, file->parent);
    put_format(path, "%s%s", path->size ? "/" : "", file->entry.name);
}

/* Borrowed until the next call. */
static const char *path_of(uint32_t number)
{
    static struct buffer path;
    path.size = 0;
    put_path(&path, number);
    return buffer_text(&path);
}

static bool is_etc(const struct file *directory)
{
    uint32_t index;
    return directory->parent == FUSE_ROOT &&
           text_number(directory->entry.name, 0, software.exports->count - 1, &index) &&
           software.exports->items[index].kind == EXPORT_PUBLIC;
}

/* The entries' names point into the buffer, which is therefore kept. */
static void add_files(struct buffer *entries, uint32_t parent, const struct strings *except)
{
    size_t size = entries->size;
    for (struct reader rest = reader_of(mem_resize(buffer_take(entries), size + 1, 1), size); rest.size;) {
        struct share_entry entry = get_share_entry(&rest);
        if (rest.bad)
            break;
        if (!except || !strings_have(except, entry.name))
            *APPEND(software.files, software.count) = (struct file){entry, .parent = parent};
    }
}

static int compare_files(const void *left, const void *right)
{
    const struct file *a = left, *b = right;
    return strcmp(a->entry.name, b->entry.name);
}

static int list(uint32_t number)
{
    struct buffer entries = {0};
    int error = software.files[number].listed ? 0 : software.hooks.list(path_of(number), &entries);
    if (error || software.files[number].listed) {
        buffer_free(&entries);
        return error;
    }
    const struct strings *own = is_etc(&software.files[number]) ? software.own : NULL;
    uint32_t first = software.count;
    add_files(&entries, number, own);
    for (uint32_t i = 0; own && i < own->count; i++) {
        char *target = text_format(NODE_FILES "/etc/%s", own->items[i]);
        *APPEND(software.files, software.count) =
            (struct file){{own->items[i], target, S_IFLNK | 0777, .size = strlen(target)}, .parent = number};
    }
    qsort(software.files + first, software.count - first, sizeof *software.files, compare_files);
    struct file *directory = &software.files[number];
    directory->first = first;
    directory->count = software.count - first;
    directory->listed = true;
    return 0;
}

static struct fuse_file describe(uint32_t number)
{
    enum { BILLION = 1000000000 };
    const struct share_entry *entry = &software.files[number].entry;
    int64_t since_1970 = GREATER(entry->time, 0);
    struct share_time time = {since_1970 / BILLION, (uint32_t)(since_1970 % BILLION)};
    return (struct fuse_file){
        number,
        {0, number, entry->size, (entry->size + 511) / 512, entry->mode, 1, {time, time, time}},
        true};
}

/* Each answerer adds the parts of its reply, and returns 0 or an errno. */

static int answer_lookup(uint32_t number, const struct fuse_request *in)
{
    int error = list(number);
    if (error)
        return error;
    const struct file *directory = &software.files[number];
    const struct file *file =
        bsearch(&(struct file){.entry.name = in->name}, software.files + directory->first, directory->count,
                sizeof *file, compare_files);
    while (file && file->successor)
        file = &software.files[file->successor];
    fuse_put_entry(&software.reply, file && file->entry.mode ? describe((uint32_t)(file - software.files))
                                                             : (struct fuse_file){.lasts = true});
    return 0;
}

static int answer_getattr(uint32_t number, const struct fuse_request *in)
{
    (void)in;
    fuse_put_attributes(&software.reply, describe(number));
    return 0;
}

static int answer_readlink(uint32_t number, const struct fuse_request *in)
{
    (void)in;
    put_text(&software.reply, software.files[number].entry.target);
    return 0;
}

/* Whoever has the old file open keeps it. ESTALE makes the kernel look the name up again, and so find the new
 * one. */
static int note_successor(uint32_t number)
{
    struct buffer entries = {0};
    uint32_t successor = software.count, parent = software.files[number].parent;
    if (software.files[number].successor)
        return ESTALE;
    software.hooks.look(path_of(number), &entries);
    add_files(&entries, parent, NULL);
    if (software.count == successor)
        *APPEND(software.files, software.count) =
            (struct file){.entry = {"", "", .mode = 0}, .parent = parent};
    software.files[number].successor = successor;
    return ESTALE;
}

static int answer_open(uint32_t number, const struct fuse_request *in)
{
    (void)in;
    int error = software.hooks.hold(path_of(number), &software.files[number].entry);
    if (error == ESTALE || error == ENOENT)
        return note_successor(number);
    fuse_put_opened(&software.reply, 0, FOPEN_KEEP_CACHE);
    return error;
}

static int answer_read(uint32_t number, const struct fuse_request *in)
{
    const struct share_entry *entry = &software.files[number].entry;
    for (uint64_t at = in->in.io.offset, end = LESSER(at + in->in.io.size, entry->size); at < end;) {
        struct reader chunk;
        size_t within = at % SHARE_CHUNK;
        int error = software.hooks.read_chunk(path_of(number), entry, at - within, &chunk);
        if (error || chunk.size <= within)
            return error ? error : EIO;
        size_t size = (size_t)LESSER(chunk.size - within, end - at);
        put_raw(&software.reply, chunk.data + within, size);
        at += size;
    }
    return 0;
}

static int answer_opendir(uint32_t number, const struct fuse_request *in)
{
    (void)in;
    fuse_put_opened(&software.reply, 0, FOPEN_KEEP_CACHE | FOPEN_CACHE_DIR);
    return list(number);
}

static int answer_readdir(uint32_t number, const struct fuse_request *in)
{
    enum { DOTS = 2 };
    const struct file *directory = &software.files[number];
    for (uint64_t at = in->in.io.offset; at < directory->count + DOTS; at++) {
        uint32_t found = at >= DOTS                ? directory->first + (uint32_t)at - DOTS
                         : at && directory->parent ? directory->parent
                                                   : number;
        const struct share_entry *entry = &software.files[found].entry;
        if (!fuse_put_name(&software.reply, in->in.io.size, found, at + 1, IFTODT(entry->mode),
                           at >= DOTS ? entry->name
                           : at       ? ".."
                                      : "."))
            break;
    }
    return 0;
}

static int answer_statfs(uint32_t number, const struct fuse_request *in)
{
    (void)number, (void)in;
    fuse_put_statfs(&software.reply, reader_of(NULL, 0));
    return 0;
}

static int answer_init(uint32_t number, const struct fuse_request *in)
{
    (void)number;
    fuse_put_init(&software.reply, in,
                  FUSE_ASYNC_READ | FUSE_PARALLEL_DIROPS | FUSE_MAX_PAGES | FUSE_CACHE_SYMLINKS);
    return 0;
}

static int answer_release(uint32_t number, const struct fuse_request *in)
{
    (void)number, (void)in;
    return 0;
}

struct reader software_answer(struct reader request)
{
    static int (*const answerers[FUSE_OPCODES])(uint32_t, const struct fuse_request *) = {
        [FUSE_INIT] = answer_init,          [FUSE_LOOKUP] = answer_lookup,
        [FUSE_GETATTR] = answer_getattr,    [FUSE_READLINK] = answer_readlink,
        [FUSE_OPEN] = answer_open,          [FUSE_READ] = answer_read,
        [FUSE_OPENDIR] = answer_opendir,    [FUSE_READDIR] = answer_readdir,
        [FUSE_STATFS] = answer_statfs,      [FUSE_RELEASE] = answer_release,
        [FUSE_RELEASEDIR] = answer_release,
    };
    struct fuse_request in;
    if (!fuse_parse(request, &in) || in.opcode == FUSE_FORGET || in.opcode == FUSE_BATCH_FORGET ||
        in.opcode == FUSE_INTERRUPT)
        return reader_of(NULL, 0);
    fuse_begin(&software.reply, in.unique, 0);
    int error = in.opcode >= FUSE_OPCODES || !answerers[in.opcode] ? ENOSYS
                : in.node >= software.count                        ? ESTALE
                                            : answerers[in.opcode]((uint32_t)in.node, &in);
    if (error)
        fuse_begin(&software.reply, in.unique, error);
    return fuse_finish(&software.reply);
}
