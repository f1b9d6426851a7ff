#include "front/stdin_reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/spawn.h"
#include "front/stuck.h"
#include "transport.h"

enum { PIECE = 64 << 10 };

/* Both ways, a frame's tag counts the rewinds. An answer's node is an errno. */
static struct {
    struct helper helper;
    struct link link;
    void (*take)(struct reader, int);
    char *path;
    off_t origin;
    uint32_t round;
    bool asked;
} reader;

static void helper_hears(void *context, struct frame *request)
{
    (void)context;
    char piece[PIECE];
    helper_waits_for(reader.path);
    if (request->tag != reader.round)
        lseek(0, reader.origin, SEEK_SET);
    reader.round = request->tag;
    ssize_t got = read(0, piece, sizeof piece);
    helper_waits_for(NULL);
    link_send(&reader.link, &(struct frame){MSG_HELPER, got < 0 ? (uint32_t)errno : 0, reader.round,
                                            reader_of(piece, (size_t)GREATER(got, 0))});
}

static void helper_hears_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    loop_stop();
}

static void helper_main(int fd, void *context)
{
    reader.origin = lseek(0, 0, SEEK_CUR);
    link_open(&reader.link, fd, fd, helper_hears, helper_hears_end, context);
    loop_run();
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    if (frame->tag != reader.round)
        return;
    reader.asked = false;
    reader.take(frame->body, (int)frame->node);
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    link_close(&reader.link);
    if (reader.asked)
        reader.take(reader_of("", 0), EIO);
}

bool stdin_reader_start(void (*take)(struct reader, int))
{
    static const int keep[] = {0};
    reader.take = take;
    reader.path = helper_path_of(0, "stdin");
    if (!helper_start(&reader.helper,
                      &(struct helper_task){helper_main, NULL, keep, COUNT(keep), .outlives_parent = false}))
        return false;
    link_open(&reader.link, reader.helper.fd, reader.helper.fd, hear, hear_end, NULL);
    stuck_watch(&reader.helper);
    /* Closing the file, as at the front's exit, can hang too. */
    silence_descriptor(0);
    return true;
}

void stdin_reader_ask(void)
{
    if (reader.asked)
        return;
    reader.asked = true;
    if (!reader.link.lanes[LANE_ORDERS].open) {
        reader.take(reader_of("", 0), EIO);
        return;
    }
    /* It is in the front's process group, and may have been stopped with that. */
    kill(reader.helper.pid, SIGCONT);
    link_post(&reader.link, MSG_HELPER, 0, reader.round, NULL);
}

void stdin_reader_rewind(void)
{
    reader.round++;
    reader.asked = false;
}

void stdin_reader_stop(void)
{
    link_close(&reader.link);
    stuck_stop(&reader.helper);
}
