#include "files/head/stage_read.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "common/task.h"
#include "files/head/internal.h"
#include "files/head/stage_key.h"
#include "files/head/stage_resume.h"

enum {
    PIECE = 64 << 10,
    LEAST_CACHED = 64 << 10, /* a smaller file of --stage is sent each time */
};

/* One for each entry of the list. */
struct offer {
    struct stage_offer offer;
    struct range *wanted_by;
    uint32_t range_count;
};

static struct {
    struct stage_list list;
    bool caching, late;
    struct offer *offers;
    struct buffer audience, records; /* of the piece that is being made */
    uint64_t done, total;            /* bytes of files */
} reading;

static bool is_shipped(const struct staged_entry *entry)
{
    return text_starts(entry->name, SHIPPED_ROOT);
}

static _Noreturn void fail(const struct staged_entry *entry, const char *why)
{
    task_post_text(READING_FAILED, text_format("%s: cannot read %s: %s",
                                               is_shipped(entry) ? "--ship" : "--stage", entry->source, why));
    _exit(0);
}

/* All ranks must get one whole version of each file. */
static void require_unchanged(const struct staged_entry *entry, bool unchanged)
{
    if (!unchanged)
        fail(entry, "it changed while it was being sent to the nodes");
}

static void send_piece(void)
{
    static struct buffer body;
    if (!reading.records.size)
        return;
    body.size = 0;
    put_u32(&body, (uint32_t)(reading.done >> 10));
    put_u32(&body, (uint32_t)(reading.total >> 10));
    put_raw(&body, reading.audience.data, reading.audience.size);
    put_raw(&body, reading.records.data, reading.records.size);
    reading.records.size = 0;
    if (!task_send(&(struct frame){MSG_HELPER, 0, READING_PIECE, reader_of(body.data, body.size)}))
        _exit(0);
}

/* What follows is for these nodes, or with none for all. */
static void address(const struct range *nodes, uint32_t count)
{
    static struct buffer audience;
    audience.size = 0;
    put_u32(&audience, count);
    for (uint32_t i = 0; i < count; i++) {
        put_u32(&audience, nodes[i].first);
        put_u32(&audience, nodes[i].count);
    }
    if (audience.size == reading.audience.size &&
        memcmp(audience.data, reading.audience.data, audience.size) == 0)
        return;
    send_piece();
    reading.audience.size = 0;
    put_raw(&reading.audience, audience.data, audience.size);
}

static struct buffer *put_record(enum stage_record kind, const char *name)
{
    if (reading.records.size >= PIECE)
        send_piece();
    put_u8(&reading.records, kind);
    if (kind != STAGE_DATA)
        put_string(&reading.records, name);
    return &reading.records;
}

/* It is opened before its times are read, because only that makes NFS ask the server for them. */
static struct sparse open_source(const struct staged_entry *entry)
{
    struct sparse file;
    if (!sparse_begin(&file, file_open(entry->source, O_RDONLY | O_CLOEXEC), entry->source))
        fail(entry, strerror(errno));
    if (entry->part.count) {
        file.at = entry->part.first;
        file.end = file.at + entry->part.count;
    }
    return file;
}

/* The file is looked at right after each read, so the time that its pieces wait for the link does not count.
 */
static void put_contents(const struct staged_entry *entry, struct sparse *file)
{
    WAITING_FOR(entry->source);
    char bytes[PIECE];
    struct stat now;
    do {
        uint64_t before = file->at;
        ssize_t got = sparse_read(file, entry->source, bytes, sizeof bytes);
        if (got < 0 || fstat(file->fd, &now) < 0)
            fail(entry, strerror(errno));
        require_unchanged(entry,
                          now.st_size == file->status.st_size && file_time(&now) == file_time(&file->status));
        reading.done += file->at - before;
        if (!got)
            return;
        put_u64(put_record(STAGE_DATA, NULL), file->at - (uint64_t)got - entry->part.first);
        put_bytes(&reading.records, bytes, (size_t)got);
    } while (file->at != (uint64_t)now.st_size);
}

/* A node that joins for a spawn must get what the others got. */
static void note_seen(const struct staged_entry *entry, const struct stat *status)
{
    uint64_t *seen = entry->is_result ? NULL : stage_list_seen(entry->name);
    if (seen && reading.late && *seen && *seen != file_stamp(status))
        fail(entry, "it has changed since the other nodes got it");
    if (seen)
        *seen = file_stamp(status);
}

static void put_file(const struct staged_entry *entry, struct stage_offer *offer)
{
    struct sparse file = open_source(entry);
    note_seen(entry, &file.status);
    offer->attributes = attributes_of(&file.status);
    offer->offset = entry->part.first;
    offer->attributes.size = entry->part.count ? entry->part.count : offer->attributes.size;
    if (is_shipped(entry) && !entry->is_result)
        offer->attributes.mode = (offer->attributes.mode & 0555) | S_IRUSR;
    if (reading.caching && !entry->is_result &&
        (is_shipped(entry) || offer->attributes.size >= LEAST_CACHED)) {
        if (!stage_key_make(offer, &file, entry->source))
            fail(entry, strerror(errno));
        reading.total -= LESSER(offer->attributes.size, reading.total);
        put_stage_offer(put_record(STAGE_OFFER, entry->name), offer);
    } else {
        put_record(STAGE_FILE, entry->name);
        put_contents(entry, &file);
        offer->attributes.size = file.at - entry->part.first;
        put_attributes(put_record(STAGE_END, entry->name), offer->attributes);
    }
    WAITING_FOR(entry->source);
    close(file.fd);
}

static void put_entries(void)
{
    for (size_t i = 0; i < reading.list.count; i++) {
        const struct staged_entry *entry = &reading.list.entries[i];
        reading.offers[i].offer.number = (uint32_t)i;
        address(entry->nodes, entry->range_count);
        if (entry->kind == STAGE_FILE) {
            put_file(entry, &reading.offers[i].offer);
        } else if (entry->kind == STAGE_LINK) {
            put_string(put_record(STAGE_LINK, entry->name), entry->source);
            put_u64(&reading.records, (uint64_t)entry->attributes.time);
            put_u8(&reading.records, entry->needs_target);
        } else {
            put_record(STAGE_DIRECTORY, entry->name);
        }
    }
    address(NULL, 0);
}

/* Offered files are filled later, so a directory must stay open to its owner. */
static void put_ends_of_directories(void)
{
    for (const struct staged_entry *entry = reading.list.entries;
         entry < reading.list.entries + reading.list.count; entry++) {
        struct attributes attributes = entry->attributes;
        attributes.mode |= S_IXUSR;
        if (entry->kind == STAGE_DIRECTORY && entry->attributes.mode && !text_equal(entry->name, "."))
            put_attributes(put_record(STAGE_END, entry->name), attributes);
    }
}

static void note_wanted(uint32_t node, uint32_t number)
{
    if (number >= reading.list.count || !*reading.offers[number].offer.key)
        return;
    struct offer *offer = &reading.offers[number];
    reading.total += offer->range_count ? 0 : offer->offer.attributes.size;
    *APPEND(offer->wanted_by, offer->range_count) = (struct range){node, 1};
}

/* Waits until the nodes have all pieces so far, and notes who wants what. */
static void hear_answers(void)
{
    send_piece();
    task_post(READING_ASKS, NULL);
    for (struct frame frame; task_receive(&frame); note_wanted(frame.node, get_u32(&frame.body)))
        if (frame.tag == READING_ANSWERED)
            return;
    _exit(0);
}

/* Other nodes may have taken the offered version from their caches, so no later one will do. */
static void put_wanted_file(const struct staged_entry *entry, struct offer *offer)
{
    stage_key_settle();
    struct sparse file = open_source(entry);
    bool sure = !file_has_writer(file.fd, entry->source);
    address(offer->wanted_by, ranges_merge(offer->wanted_by, offer->range_count));
    put_stage_offer(put_record(STAGE_FILL, entry->name), &offer->offer);
    put_contents(entry, &file);
    require_unchanged(entry, stage_key_holds(&offer->offer, file.fd, entry->source));
    put_u8(put_record(STAGE_FILLED, entry->name), sure);
    WAITING_FOR(entry->source);
    close(file.fd);
}

static void warn(const char *text)
{
    task_post_text(READING_WARNS, text);
}

void stage_read_main(void *node)
{
    const struct settings *settings = &files_head.plan->settings;
    reading.late = *(const uint32_t *)node != ALL_NODES;
    reading.list = stage_resume(stage_list(), warn);
    reading.total = reading.list.bytes;
    reading.caching = settings->ship && settings->cache_size;
    reading.offers = mem_new(reading.list.count + 1, sizeof *reading.offers);
    address(NULL, 0);
    put_entries();
    put_ends_of_directories();
    if (reading.caching) {
        put_record(STAGE_OFFERED, "");
        hear_answers();
    }
    for (size_t i = 0; i < reading.list.count; i++)
        if (reading.offers[i].range_count)
            put_wanted_file(&reading.list.entries[i], &reading.offers[i]);
    send_piece();
}
