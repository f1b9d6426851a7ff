#include "coordinator/stage_send.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "coordinator/orders.h"
#include "plan/stage_list.h"

enum { PIECE = 64 << 10, MOST_UNDER_WAY = 4 };

static struct {
    uint32_t node;
    size_t next, under_way; /* an entry of the manifest; pieces */
    int file;
    uint64_t sent;
    void (*done)(const char *); /* NULL when nothing is being sent */
} shipment = {.file = -1};

static bool put_data(struct buffer *piece)
{
    static char bytes[PIECE];
    ssize_t got = read(shipment.file, bytes, sizeof bytes);
    if (got <= 0) {
        file_close(&shipment.file);
        return got == 0;
    }
    put_u8(piece, STAGE_DATA);
    put_bytes(piece, bytes, (size_t)got);
    shipment.sent += (uint64_t)got;
    return true;
}

static bool put_entry(struct buffer *piece, const struct staged_entry *entry)
{
    if (text_equal(entry->name, "."))
        return true;
    put_u8(piece, entry->kind);
    put_string(piece, entry->name);
    if (entry->kind == STAGE_LINK)
        put_string(piece, entry->source);
    if (entry->kind == STAGE_MODE)
        put_u32(piece, entry->mode);
    return entry->kind != STAGE_FILE || (shipment.file = open(entry->source, O_RDONLY | O_CLOEXEC)) >= 0;
}

void shipment_cancel(void)
{
    shipment.done = NULL;
    file_close(&shipment.file);
}

static void finish(char *error)
{
    void (*done)(const char *) = shipment.done;
    shipment_cancel();
    done(error);
    free(error);
}

static void send_more(void *context, struct answers *answers)
{
    const struct manifest *manifest = staging_manifest();
    shipment.under_way -= answers != NULL;
    while (shipment.done && shipment.under_way < MOST_UNDER_WAY && shipment.next < manifest->count) {
        struct buffer piece = {0};
        bool readable = true;
        while (readable && piece.size < PIECE && shipment.next < manifest->count)
            readable = shipment.file >= 0 ? put_data(&piece)
                                          : put_entry(&piece, &manifest->entries[shipment.next++]);
        if (!readable) {
            finish(text_format("--stage: cannot read %s: %s", manifest->entries[shipment.next - 1].source,
                               strerror(errno)));
            buffer_free(&piece);
            return;
        }
        shipment.under_way++;
        order_and_wait(MSG_STAGE, shipment.node, &piece, send_more, context);
    }
    if (shipment.done && !shipment.under_way)
        finish(NULL);
}

void shipment_send(uint32_t node, void (*done)(const char *))
{
    shipment.node = node;
    shipment.done = done;
    shipment.next = 0;
    shipment.sent = 0;
    send_more(NULL, NULL);
}

void shipment_put_progress(struct buffer *line)
{
    if (shipment.done)
        put_format(line, "staging: %.0f/%.0f MiB", (double)shipment.sent / (1 << 20),
                   (double)staging_manifest()->bytes / (1 << 20));
}
