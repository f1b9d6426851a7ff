#include "front/stdin_reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"
#include "front/labels.h"

enum { PIECE = 64 << 10 };

/* Both ways, a frame's tag counts the rewinds. An answer's node is an errno. */
static struct {
    struct task task;
    void (*take)(struct reader, int);
    char *path;
    off_t origin;
    uint32_t round;
    bool asked;
} reader;

static ssize_t read_piece(char piece[PIECE], bool rewind)
{
    WAITING_FOR(reader.path);
    if (rewind)
        lseek(0, reader.origin, SEEK_SET);
    return read(0, piece, PIECE);
}

static void serve_requests(void *context)
{
    (void)context;
    char piece[PIECE];
    reader.origin = lseek(0, 0, SEEK_CUR);
    for (struct frame request; task_receive(&request); reader.round = request.tag) {
        ssize_t got = read_piece(piece, request.tag != reader.round);
        task_send(&(struct frame){MSG_HELPER, got < 0 ? (uint32_t)errno : 0, request.tag,
                                  reader_of(piece, (size_t)GREATER(got, 0))});
    }
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    if (frame->tag != reader.round)
        return;
    reader.asked = false;
    reader.take(frame->body, (int)frame->node);
}

static void hear_end(void *context, const struct task_end *end)
{
    (void)context, (void)end;
    if (reader.asked)
        reader.take(reader_of("", 0), EIO);
}

bool stdin_reader_start(void (*take)(struct reader, int))
{
    static const int keep[] = {0};
    reader.take = take;
    reader.path = file_path_of(0, "stdin");
    if (!task_start(&reader.task, &(struct task_plan){serve_requests, hear, hear_end, labels_show_hang,
                                                      .helper = {.keep = keep, .keep_count = COUNT(keep)},
                                                      .patience = WARN_OF_HANG_AFTER, .may_idle = true,
                                                      .hang = HANG_STILL_WAITING}))
        return false;
    /* Closing the file, as at the front's exit, can hang too. */
    silence_descriptor(0);
    return true;
}

void stdin_reader_ask(void)
{
    if (reader.asked)
        return;
    reader.asked = true;
    if (!reader.task.running) {
        reader.take(reader_of("", 0), EIO);
        return;
    }
    /* It is in the front's process group, and may have been stopped with that. */
    task_wake(&reader.task);
    task_give(&reader.task, &(struct frame){MSG_HELPER, .tag = reader.round});
}

void stdin_reader_rewind(void)
{
    reader.round++;
    reader.asked = false;
}

void stdin_reader_stop(void)
{
    labels_abandon(&reader.task);
}
