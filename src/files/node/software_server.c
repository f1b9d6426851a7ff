/*
 * The node's server of the read-only mount: gets what the engine needs from the cache, or else from the head.
 *
 * A job begins by asking at once for all listings and large files that the same program used last time. A
 * listing that has not changed does not travel, so a warm start costs one round trip.
 */
#include "files/node/share_servers.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/proc.h"
#include "base/table.h"
#include "common/task.h"
#include "files/node/fuse.h"
#include "files/node/share_cache.h"
#include "files/node/software.h"

/* An item of the list of what was used is one of these letters, and a path. */
enum { USED_LISTING = 'l', USED_FILE = 'f' };
enum { MOST_USED = 4096, CHUNKS_IN_MEMORY = 16 };

static struct {
    const struct exports *exports;
    char *used_key;
    struct table used;     /* the items of that list */
    bool used_is_stale;    /* it has grown too long, and is begun anew */
    struct table listings; /* by path: those that were asked for ahead */
    struct table pinned;   /* by stamp */
    struct chunk {
        uint64_t stamp, offset;
        struct buffer bytes;
        bool is_cached;
    } chunks[CHUNKS_IN_MEMORY];
    size_t oldest;
    int fuse;
    struct reader request; /* of the kernel, that is being answered */
} server;

static void note(enum note level, char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    task_send(&(struct frame){MSG_NOTE, .tag = level, .body = reader_of(body.data, body.size)});
    buffer_free(&body);
    free(text);
}

static void ask(struct share_request request)
{
    struct buffer body = {0};
    put_u8(&body, MOUNT_SOFTWARE);
    put_share_request(&body, request);
    task_send(&(struct frame){MSG_SHARE, .body = reader_of(body.data, body.size)});
    buffer_free(&body);
}

/* The kernel holds even a killed process until its request is answered. It ignores a second answer. */
static void release_if_dying(void)
{
    struct fuse_request request;
    struct buffer reply = {0};
    if (!fuse_parse(server.request, &request) || !request.caller || !proc_is_dying(request.caller))
        return;
    fuse_begin(&reply, request.unique, EINTR);
    fuse_finish(&reply);
    file_write(server.fuse, reply.data, reply.size);
    buffer_free(&reply);
}

/* The reply lasts until the next. */
static struct share_reply hear(void)
{
    struct frame frame;
    if (!task_receive_idling(&frame, SHARE_SILENCE, release_if_dying))
        _exit(0);
    struct share_reply reply = get_share_reply(&frame.body);
    return frame.body.bad ? (struct share_reply){.error = EIO} : reply;
}

static void note_used(char kind, const char *path)
{
    char *item = text_format("%c%s", kind, path);
    if (table_get(&server.used, table_key(item)).bad && server.used.count < MOST_USED) {
        table_set_index(&server.used, table_key(item), 0);
        share_cache_add_to_list(server.used_key, item, server.used_is_stale);
        server.used_is_stale = false;
    }
    free(item);
}

/* Handed over. */
static char *listing_key(const char *path)
{
    char *below;
    unsigned long index = strtoul(path, &below, 10);
    return *path && index < server.exports->count
               ? text_format("%s\n%s%s", server.exports->head, server.exports->items[index].path, below)
               : text_format("%s\n", server.used_key);
}

/* `entries` gets the cached listing, for hear_listing. */
static void ask_for_listing(const char *path, struct buffer *entries)
{
    char *key = listing_key(path);
    bool cached = share_cache_get(key, entries);
    ask((struct share_request){
        SHARE_LIST, path, .owner = cached ? share_checksum(reader_of(entries->data, entries->size)) : 0});
    free(key);
}

static int hear_listing(const char *path, struct buffer *entries)
{
    struct share_reply reply = hear();
    if (reply.error || reply.value)
        return (int)reply.error;
    char *key = listing_key(path);
    entries->size = 0;
    put_raw(entries, reply.data.data, reply.data.size);
    share_cache_put(key, reply.data);
    free(key);
    return 0;
}

static int hear_pin(void)
{
    struct share_reply reply = hear();
    if (!reply.error)
        table_set_index(&server.pinned, reader_of(&reply.value, sizeof reply.value), 0);
    return (int)reply.error;
}

static void ask_ahead(void)
{
    struct strings all = share_cache_get_list(server.used_key), items = {0};
    server.used_is_stale = all.count >= MOST_USED;
    for (uint32_t i = 0; i < all.count && !server.used_is_stale; i++)
        if (*all.items[i] && table_get(&server.used, table_key(all.items[i])).bad) {
            table_set_index(&server.used, table_key(all.items[i]), 0);
            strings_add(&items, all.items[i]);
        }
    struct buffer *entries = mem_new(items.count + 1, sizeof *entries);
    for (uint32_t i = 0; i < items.count; i++)
        if (*items.items[i] == USED_LISTING)
            ask_for_listing(items.items[i] + 1, &entries[i]);
        else
            ask((struct share_request){SHARE_PIN, .path = items.items[i] + 1});
    for (uint32_t i = 0; i < items.count; i++) {
        const char *path = items.items[i] + 1;
        if (*items.items[i] != USED_LISTING)
            hear_pin();
        else if (!hear_listing(path, &entries[i]))
            table_set(&server.listings, table_key(path), reader_of(entries[i].data, entries[i].size));
        buffer_free(&entries[i]);
    }
    free(entries);
    strings_free(&items);
    strings_free(&all);
}

static int list(const char *path, struct buffer *entries)
{
    struct reader ahead = table_get(&server.listings, table_key(path));
    if (!ahead.bad) {
        put_raw(entries, ahead.data, ahead.size);
        table_remove(&server.listings, table_key(path));
        return 0;
    }
    note_used(USED_LISTING, path);
    ask_for_listing(path, entries);
    return hear_listing(path, entries);
}

static int look(const char *path, struct buffer *entries)
{
    ask((struct share_request){SHARE_ENTRY, .path = path});
    struct share_reply reply = hear();
    put_raw(entries, reply.data.data, reply.data.size);
    return (int)reply.error;
}

static int load_chunk(const char *path, const struct share_entry *file, struct chunk *chunk)
{
    char *key = text_format("%s\n%llx %llx %llx", server.exports->head, (unsigned long long)file->stamp,
                            (unsigned long long)file->size, (unsigned long long)chunk->offset);
    struct share_reply reply = {0};
    if (!(chunk->is_cached = file->lasting && share_cache_get(key, &chunk->bytes))) {
        ask((struct share_request){SHARE_CHUNK_OF, path, .owner = file->stamp, .offset = chunk->offset});
        reply = hear();
        chunk->bytes.size = 0;
        put_raw(&chunk->bytes, reply.data.data, reply.data.size);
        chunk->is_cached = file->lasting && !reply.error && reply.value && share_cache_put(key, reply.data);
    }
    chunk->stamp = reply.error ? 0 : file->stamp;
    free(key);
    return (int)reply.error;
}

static int find_chunk(const char *path, const struct share_entry *file, uint64_t offset, struct chunk **found)
{
    for (*found = server.chunks; *found < server.chunks + CHUNKS_IN_MEMORY; ++*found)
        if ((*found)->stamp == file->stamp && (*found)->offset == offset)
            return 0;
    *found = &server.chunks[server.oldest++ % CHUNKS_IN_MEMORY];
    (*found)->offset = offset;
    return load_chunk(path, file, *found);
}

static int read_chunk(const char *path, const struct share_entry *file, uint64_t offset, struct reader *bytes)
{
    struct chunk *chunk;
    int error = find_chunk(path, file, offset, &chunk);
    *bytes = reader_of(chunk->bytes.data, chunk->bytes.size);
    return error;
}

static bool is_pinned(const struct share_entry *file)
{
    return !table_get(&server.pinned, reader_of(&file->stamp, sizeof file->stamp)).bad;
}

/* A small file that the cache holds whole needs nothing of the head. */
static int hold(const char *path, const struct share_entry *file)
{
    struct chunk *chunk = NULL;
    if (!file->size || is_pinned(file))
        return 0;
    int error = file->size <= SHARE_CHUNK ? find_chunk(path, file, 0, &chunk) : 0;
    if (error || (chunk && chunk->is_cached))
        return error;
    note_used(USED_FILE, path);
    ask((struct share_request){SHARE_PIN, .path = path});
    error = hear_pin();
    return error || is_pinned(file) ? error : ESTALE;
}

void software_server_run(const struct job *job, int fuse)
{
    static char request[FUSE_LARGEST_REQUEST];
    struct strings own = share_view_own_files();
    struct buffer key = {0};
    server.exports = &job->exports;
    server.fuse = fuse;
    put_format(&key, "%s\n%s", job->exports.head, job->exports.command);
    for (uint32_t i = 0; i < job->exports.count; i++)
        put_format(&key, "%s\n",
                   job->exports.items[i].kind == EXPORT_WRITABLE ? "" : job->exports.items[i].path);
    server.used_key = buffer_take(&key);
    share_cache_start(&job->settings, note);
    software_start(&(struct software_hooks){list, look, hold, read_chunk}, &job->exports, &own);
    ask_ahead();
    /* ENOENT is for a request that was taken back, and ENODEV for the end of the mount. */
    for (ssize_t got;
         (got = read(fuse, request, sizeof request)) >= 0 || errno == ENOENT || errno == EINTR;) {
        server.request = reader_of(request, (size_t)GREATER(got, 0));
        struct reader reply = software_answer(server.request);
        if (reply.size)
            file_write(fuse, reply.data, reply.size);
    }
}
