#include "coordinator/stage_send.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "coordinator/driver.h"
#include "plan/stage_list.h"

enum { PIECE = 64 << 10, MOST_UNDER_WAY = 4 };

static struct {
    uint32_t node;
    size_t next, under_way; /* an entry of the list; pieces */
    int file;
    uint64_t sent;
    bool active;
} sending = {.file = -1};

static bool put_data(struct buffer *piece)
{
    static char bytes[PIECE];
    ssize_t got = read(sending.file, bytes, sizeof bytes);
    if (got <= 0) {
        file_close(&sending.file);
        return got == 0;
    }
    put_u8(piece, STAGE_DATA);
    put_bytes(piece, bytes, (size_t)got);
    sending.sent += (uint64_t)got;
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
    return entry->kind != STAGE_FILE || (sending.file = open(entry->source, O_RDONLY | O_CLOEXEC)) >= 0;
}

static void finish(char *error)
{
    sending.active = false;
    file_close(&sending.file);
    driver_handle(&(struct event){EVENT_FILES_SENT, .text = error});
    free(error);
}

static void send_more(void *context, struct answers *answers)
{
    const struct stage_list *list = stage_list();
    sending.under_way -= answers != NULL;
    sending.active &= !machine_ending(driver_machine());
    while (sending.active && sending.under_way < MOST_UNDER_WAY && sending.next < list->count) {
        struct buffer piece = {0};
        bool readable = true;
        while (readable && piece.size < PIECE && sending.next < list->count)
            readable =
                sending.file >= 0 ? put_data(&piece) : put_entry(&piece, &list->entries[sending.next++]);
        if (!readable) {
            finish(text_format("--stage: cannot read %s: %s", list->entries[sending.next - 1].source,
                               strerror(errno)));
            buffer_free(&piece);
            return;
        }
        sending.under_way++;
        driver_order(MSG_STAGE, sending.node, &piece, send_more, context);
    }
    if (sending.active && !sending.under_way)
        finish(NULL);
}

void stage_send_start(uint32_t node)
{
    sending.node = node;
    sending.active = true;
    sending.next = 0;
    sending.sent = 0;
    send_more(NULL, NULL);
}

void stage_send_put_progress(struct buffer *line)
{
    if (sending.active)
        put_format(line, "staging: %.0f/%.0f MiB", (double)sending.sent / (1 << 20),
                   (double)stage_list()->bytes / (1 << 20));
}
