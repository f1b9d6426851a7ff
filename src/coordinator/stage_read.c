#include "coordinator/stage_read.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "plan/stage_list.h"
#include "transport.h"

enum { PIECE = 64 << 10 };

static struct {
    int file;
    uint32_t data_bytes; /* in the piece that is being made */
} reading = {.file = -1};

static bool put_data(struct buffer *piece)
{
    static char bytes[PIECE];
    ssize_t got = read(reading.file, bytes, sizeof bytes);
    if (got <= 0) {
        file_close(&reading.file);
        return got == 0;
    }
    put_u8(piece, STAGE_DATA);
    put_bytes(piece, bytes, (size_t)got);
    reading.data_bytes += (uint32_t)got;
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
    return entry->kind != STAGE_FILE || (reading.file = open(entry->source, O_RDONLY | O_CLOEXEC)) >= 0;
}

static bool send_frame(int fd, enum message type, struct buffer *body)
{
    static struct buffer frame;
    put_frame(&frame, &(struct frame){type, 0, reading.data_bytes, reader_of(body->data, body->size)});
    bool sent = file_write(fd, frame.data, frame.size);
    buffer_consume(&frame, frame.size);
    buffer_consume(body, body->size);
    reading.data_bytes = 0;
    return sent;
}

void stage_read_main(int fd, void *context)
{
    (void)context;
    const struct stage_list *list = stage_list();
    struct buffer piece = {0};
    char *error = NULL;
    for (size_t next = 0; next < list->count && !error;) {
        const struct staged_entry *entry = &list->entries[reading.file >= 0 ? next - 1 : next++];
        helper_waits_for(entry->source);
        if (!(reading.file >= 0 ? put_data(&piece) : put_entry(&piece, entry)))
            error = text_format("--stage: cannot read %s: %s", entry->source, strerror(errno));
        helper_waits_for(NULL);
        if (!error && (piece.size >= PIECE || next == list->count) && !send_frame(fd, MSG_STAGE, &piece))
            return;
    }
    buffer_consume(&piece, piece.size);
    put_string(&piece, error);
    send_frame(fd, MSG_HELPER, &piece);
}
