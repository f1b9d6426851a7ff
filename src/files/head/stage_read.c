#include "files/head/stage_read.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "common/task.h"
#include "files/head/stage_key.h"
#include "files/head/stage_list.h"

enum {
    PIECE = 64 << 10,
    LEAST_CACHED = 64 << 10, /* a smaller file of --stage is sent each time */
};

/* One for each entry of the list, and a last one for SHIPPED_ROOT as a whole. */
struct offer {
    struct stage_offer offer;
    bool made;
    struct range *wanted_by;
    uint32_t range_count;
};

static struct {
    const struct stage_list *list;
    bool caching;
    struct offer *offers;
    struct buffer audience, records; /* of the piece that is being made */
    uint64_t done, total;            /* bytes of files */
} reading;

static bool is_shipped(const struct staged_entry *entry)
{
    return text_starts(entry->name, SHIPPED_ROOT);
}

static _Noreturn void cannot_read(const struct staged_entry *entry)
{
    task_post_text(READING_FAILED,
                   text_format("%s: cannot read %s: %s", is_shipped(entry) ? "--ship" : "--stage",
                               entry->source, strerror(errno)));
    _exit(0);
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

/* What follows is for the nodes that want this offer, who then have it; or with NULL for all. */
static void address(struct offer *offer)
{
    struct buffer audience = {0};
    uint32_t count = offer ? ranges_merge(offer->wanted_by, offer->range_count) : 0;
    put_u32(&audience, count);
    for (uint32_t i = 0; i < count; i++) {
        put_u32(&audience, offer->wanted_by[i].first);
        put_u32(&audience, offer->wanted_by[i].count);
    }
    if (offer)
        offer->range_count = 0;
    if (audience.size != reading.audience.size ||
        memcmp(audience.data, reading.audience.data, audience.size) != 0)
        send_piece();
    buffer_free(&reading.audience);
    reading.audience = audience;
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

/* Sends a file's bytes. With an offer, returns whether they are sure to be those of its key. */
static bool put_contents(const struct staged_entry *entry, const struct stage_offer *offer)
{
    WAITING_FOR(entry->source);
    char bytes[PIECE];
    int fd = file_open(entry->source, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        cannot_read(entry);
    bool sure = offer && !stage_key_has_writer(fd, entry->source);
    for (ssize_t got; (got = file_read_some(fd, entry->source, bytes, sizeof bytes)) != 0;) {
        if (got < 0)
            cannot_read(entry);
        put_bytes(put_record(STAGE_DATA, NULL), bytes, (size_t)got);
        reading.done += (uint64_t)got;
    }
    sure = sure && stage_key_holds(offer, fd, entry->source, is_shipped(entry));
    close(fd);
    return sure;
}

/* Makes the files' keys, and from all that is shipped the key of the root. */
static void make_offers(void)
{
    struct offer *root = &reading.offers[reading.list->count];
    struct digest all = {0};
    root->offer.number = (uint32_t)reading.list->count;
    for (size_t i = 0; i < reading.list->count; i++) {
        const struct staged_entry *entry = &reading.list->entries[i];
        struct offer *offer = &reading.offers[i];
        offer->offer.number = (uint32_t)i;
        if (entry->kind == STAGE_FILE && !stage_key_make(&offer->offer, entry->source, is_shipped(entry)))
            cannot_read(entry);
        offer->made = entry->kind == STAGE_FILE && (is_shipped(entry) || offer->offer.size >= LEAST_CACHED);
        if (offer->made)
            reading.total -= LESSER(offer->offer.size, reading.total);
        if (!is_shipped(entry))
            continue;
        const char *what = entry->kind == STAGE_LINK ? entry->source : offer->offer.key;
        digest_add(&all, &entry->kind, sizeof entry->kind);
        digest_add(&all, entry->name, strlen(entry->name) + 1);
        digest_add(&all, what, strlen(what) + 1);
        root->offer.size += offer->offer.size;
        root->made = true;
    }
    stage_key_set(&root->offer, all);
    if (root->made)
        put_stage_offer(put_record(STAGE_ROOT, ""), &root->offer);
}

/* Without a cache, the shipped entries go with the others. */
static void put_entries(bool shipped)
{
    if (shipped)
        put_record(STAGE_DIRECTORY, SHIPPED_ROOT);
    for (size_t i = 0; i < reading.list->count; i++) {
        const struct staged_entry *entry = &reading.list->entries[i];
        if (text_equal(entry->name, ".") || (reading.caching && is_shipped(entry)) != shipped ||
            (shipped && (entry->kind == STAGE_MODE || text_equal(entry->name, SHIPPED_ROOT))))
            continue;
        if (reading.offers[i].made) {
            put_stage_offer(put_record(STAGE_OFFER, entry->name), &reading.offers[i++].offer);
            continue; /* and its STAGE_MODE is passed over */
        }
        struct buffer *record = put_record(entry->kind, entry->name);
        if (entry->kind == STAGE_LINK)
            put_string(record, entry->source);
        else if (entry->kind == STAGE_FILE)
            put_contents(entry, NULL);
        else if (entry->kind ==
                 STAGE_MODE) /* Offered files are filled later, so directories must stay open. */
            put_u32(record, entry->mode | (reading.caching && S_ISDIR(entry->mode) ? S_IXUSR : 0));
    }
    if (reading.caching)
        put_record(STAGE_OFFERED, "");
}

static void note_wanted(uint32_t node, uint32_t number)
{
    if (number > reading.list->count || !reading.offers[number].made)
        return;
    struct offer *offer = &reading.offers[number];
    if (!offer->range_count && number < reading.list->count)
        reading.total += offer->offer.size;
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

/* Returns whether any was wanted. */
static bool put_wanted_files(void)
{
    bool any = false;
    for (size_t i = 0; i < reading.list->count; i++) {
        const struct staged_entry *entry = &reading.list->entries[i];
        struct offer *offer = &reading.offers[i];
        if (!offer->range_count)
            continue;
        any = true;
        stage_key_settle();
        address(offer);
        put_stage_offer(put_record(STAGE_FILL, entry->name), &offer->offer);
        bool sure = put_contents(entry, &offer->offer);
        put_u8(put_record(STAGE_FILLED, entry->name), sure);
    }
    return any;
}

/* A warm launch takes one round trip. A node whose cache fails on the way wants the root a second time. */
static void serve_offers(void)
{
    struct offer *root = &reading.offers[reading.list->count];
    for (;;) {
        hear_answers();
        if (root->range_count) {
            address(root);
            put_entries(true);
        } else if (!put_wanted_files()) {
            return;
        }
    }
}

void stage_read_main(void *settings)
{
    const struct settings *chosen = settings;
    reading.list = stage_list();
    reading.total = reading.list->bytes;
    reading.caching = chosen->ship && chosen->cache_size;
    reading.offers = mem_new(reading.list->count + 1, sizeof *reading.offers);
    address(NULL);
    if (reading.caching)
        make_offers();
    put_entries(false);
    if (reading.caching)
        serve_offers();
    send_piece();
}
