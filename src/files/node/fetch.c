/* Sends the results to the head. */
#include "files/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "common/pace.h"
#include "common/scratch.h"
#include "common/task.h"
#include "files/node/results.h"
#include "files/wire/fetch.h"

enum { LEAST_PIECE = 16 << 10, MOST_PIECE = 256 << 10 };

static struct {
    const struct job *job;
    struct link *agent;
    void (*done)(void);
    bool searched, refused, all_sent;
    struct results results;
    struct reader unsent; /* of results.records */
    struct buffer path;   /* of the current directory, or the open file */
    int file;
    uint64_t file_left;
    struct pace pace;
    uint64_t under_way, share; /* of the head's memory, which all nodes fill at once */
    struct timer sending;
} fetch = {.file = -1};

static void send_text(enum message type, uint32_t tag, const char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    link_post(fetch.agent, type, 0, tag, &body);
    stream_flush(&fetch.agent->lanes[LANE_ORDERS]);
}

char *fetch_prepare(const struct job *job, struct link *agent)
{
    if (fetch.path.size || !scratch_put_staged(&fetch.path))
        return NULL;
    const char *directory = buffer_text(&fetch.path);
    if (job->settings.fetch && !scratch_hold_results(true))
        return text_format("--fetch: cannot write beside %s: %s", directory, strerror(errno));
    fetch.job = job;
    fetch.agent = agent;
    fetch.share = job->window;
    if (job->settings.fetch)
        send_text(MSG_FETCH, FETCH_HELD, directory);
    results_note_staged(directory, job->settings.fetch);
    return NULL;
}

static void leave_name(void)
{
    while (fetch.path.data[--fetch.path.size] != '/')
        continue;
}

static void note_unreadable(void)
{
    if (!fetch.results.problem)
        fetch.results.problem = text_format("cannot read %s: %s", buffer_text(&fetch.path), strerror(errno));
}

/* A file that --keep-orphans lets grow is cut at the size that it had. */
static void put_data(struct buffer *piece, size_t most)
{
    WAITING_FOR(buffer_text(&fetch.path));
    enum { HEADER = 5 };
    size_t wanted = (size_t)LESSER(fetch.file_left, most);
    ssize_t got = wanted ? read(fetch.file, buffer_room(piece, HEADER + wanted) + HEADER, wanted) : 0;
    if (got < 0) {
        note_unreadable();
        fetch.unsent.size = 0;
    } else if (got > 0) {
        put_u8(piece, FETCH_DATA);
        put_u32(piece, (uint32_t)got);
        piece->size += (size_t)got;
        fetch.file_left -= (uint64_t)got;
    }
    if (got > 0 && fetch.file_left)
        return;
    if (got >= 0)
        put_u8(piece, FETCH_CLOSE);
    file_close(&fetch.file);
    leave_name();
}

/* Copies the next record, and follows it in the staged directory. */
static void put_record(struct buffer *piece)
{
    struct reader *unsent = &fetch.unsent;
    const char *start = unsent->data;
    enum fetch_record kind = get_u8(unsent);
    if (kind != FETCH_LEAVE)
        put_format(&fetch.path, "/%s", get_string(unsent));
    if (kind == FETCH_LINK)
        get_string(unsent);
    if (kind == FETCH_ENTER || kind == FETCH_FILE)
        get_u16(unsent);
    if (kind == FETCH_FILE) {
        fetch.file_left = get_u64(unsent);
        fetch.file = results_open(buffer_text(&fetch.path));
    }
    if (kind == FETCH_FILE && fetch.file < 0)
        note_unreadable();
    else
        put_raw(piece, start, (size_t)(unsent->data - start));
    if (kind != FETCH_ENTER && fetch.file < 0)
        leave_name();
}

/* One piece in each round of the loop, so that orders are heard in between. */
static void send_piece(void *context)
{
    static struct buffer piece;
    if (fetch.all_sent || fetch.under_way >= fetch.share || !pace_allows(&fetch.pace))
        return;
    uint64_t window = LESSER(GREATER(fetch.pace.window, PACE_LEAST), fetch.share);
    size_t size = (size_t)GREATER(LESSER(window / 4, MOST_PIECE), LEAST_PIECE);
    for (piece.size = 0; piece.size < size && (fetch.file >= 0 || fetch.unsent.size);)
        if (fetch.file >= 0)
            put_data(&piece, size - piece.size);
        else
            put_record(&piece);
    fetch.under_way += piece.size;
    pace_sent(&fetch.pace, piece.size, loop_now());
    link_send(fetch.agent, &(struct frame){MSG_FETCH, 0, FETCH_PIECE, reader_of(piece.data, piece.size)});
    fetch.all_sent = fetch.file < 0 && !fetch.unsent.size;
    if (fetch.all_sent)
        send_text(MSG_FETCH, FETCH_END, fetch.results.problem);
    else
        timer_start(&fetch.sending, 0, send_piece, context);
}

/* Returns whether there are results. */
static bool search(void)
{
    fetch.searched = true;
    fetch.results = results_find();
    bool any = fetch.results.records.size || fetch.results.problem;
    if (!any && fetch.job->settings.fetch)
        scratch_hold_results(false);
    return any;
}

void fetch_start(void (*done)(void))
{
    if (!fetch.job) {
        done();
        return;
    }
    bool wanted = fetch.job->settings.fetch, any = search();
    if (wanted && fetch.results.warning)
        send_text(MSG_NOTE, NOTE_WARNING, fetch.results.warning);
    struct buffer body = {0};
    put_u8(&body, any);
    put_u32(&body, fetch.results.files);
    put_u64(&body, fetch.results.bytes);
    link_post(fetch.agent, MSG_FETCH, 0, FETCH_FOUND, &body);
    if (!wanted || !any || fetch.refused) {
        done();
        return;
    }
    fetch.done = done;
    fetch.unsent = reader_of(fetch.results.records.data, fetch.results.records.size);
    send_piece(NULL);
}

void fetch_hear_reply(struct reader body)
{
    enum fetch_reply reply = get_u8(&body);
    fetch.refused |= reply == FETCH_KEEP;
    if (!fetch.done)
        return;
    if (reply == FETCH_WRITTEN) {
        uint32_t size = get_u32(&body);
        fetch.share = get_u32(&body);
        fetch.under_way -= size;
        pace_acknowledged(&fetch.pace, loop_now());
        timer_start(&fetch.sending, 0, send_piece, NULL);
        return;
    }
    if (reply == FETCH_STORED)
        scratch_hold_results(false);
    fetch.done();
}

static void search_in_helper(void *context)
{
    (void)context;
    search();
}

void fetch_give_up(void)
{
    enum { LONGEST_CALL = 2000 };
    struct task_end end = {0};
    timer_stop(&fetch.sending);
    if (fetch.job && fetch.job->settings.fetch && !fetch.searched)
        task_run(&(struct task_plan){search_in_helper, .patience = LONGEST_CALL,
                                     .timeout = HURRIED_REMOVAL_TIMEOUT},
                 &end);
    free(end.message);
}
