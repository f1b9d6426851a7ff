/* Sends this node's part of each set to the head. */
#include "files/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/pace.h"
#include "common/scratch.h"
#include "common/task.h"
#include "files/node/custody.h"
#include "files/node/fetch_pieces.h"
#include "files/node/recover.h"
#include "files/wire/fetch.h"

enum { LEAST_PIECE = 16 << 10, MOST_PIECE = 256 << 10 };

static struct {
    const struct job *job;
    struct link *agent;
    enum { HOLDS_NOTHING, HOLDS_OWN, HOLDS_KEPT } holds; /* the last is for --recover */
    bool searched, refused;
    void (*done)(void); /* set once the ranks have ended */

    /* The set at hand. */
    enum { SET_NONE, SET_SENDING, SET_SENT } state;
    uint32_t set;
    struct pieces pieces;
    struct pace pace;
    uint64_t under_way, share; /* of the head's memory, which all nodes fill at once */
    struct timer sending;
} fetch = {.pieces.file.fd = -1};

static void send_text(enum message type, uint32_t tag, const char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    link_post(fetch.agent, type, 0, tag, &body);
    stream_flush(&fetch.agent->lanes[LANE_ORDERS]);
}

void fetch_open(const struct job *job, struct link *agent)
{
    fetch.job = job;
    fetch.agent = agent;
}

char *fetch_prepare(void)
{
    const char *scratch = scratch_for_staging();
    if (fetch.holds || !fetch.job->settings.fetch || !*scratch)
        return NULL;
    char *directory = scratch_staged_in(scratch), *problem = NULL;
    if (custody_hold()) {
        fetch.holds = HOLDS_OWN;
        send_text(MSG_FETCH, FETCH_HELD, directory);
        results_note_staged(directory);
    } else {
        problem = text_format("--fetch: cannot write beside %s: %s", directory, strerror(errno));
    }
    free(directory);
    return problem;
}

/* One piece in each round of the loop, so that orders are heard in between. */
static void send_piece(void *context)
{
    static struct buffer piece;
    if (fetch.state != SET_SENDING || fetch.under_way >= fetch.share || !pace_allows(&fetch.pace))
        return;
    uint64_t window = LESSER(GREATER(fetch.pace.window, PACE_LEAST), fetch.share);
    piece.size = 0;
    bool more =
        pieces_put(&fetch.pieces, &piece, (size_t)GREATER(LESSER(window / 4, MOST_PIECE), LEAST_PIECE));
    fetch.under_way += piece.size;
    pace_sent(&fetch.pace, piece.size, loop_now());
    link_send(fetch.agent, &(struct frame){MSG_FETCH, 0, FETCH_PIECE, reader_of(piece.data, piece.size)});
    if (more) {
        timer_start(&fetch.sending, 0, send_piece, context);
    } else {
        fetch.state = SET_SENT;
        send_text(MSG_FETCH, FETCH_END, fetch.pieces.results.problem);
    }
}

static bool has_any(const struct results *results)
{
    return results->records.size || results->problem;
}

/* Takes the results, and returns whether it is sending them. */
static bool offer_set(uint32_t set, struct results results)
{
    struct buffer body = {0};
    put_u32(&body, set);
    put_u8(&body, has_any(&results));
    put_u32(&body, results.files);
    put_u64(&body, results.bytes);
    link_post(fetch.agent, MSG_FETCH, 0, FETCH_FOUND, &body);
    if (!has_any(&results) || fetch.refused) {
        results_free(&results);
        return false;
    }
    fetch.state = SET_SENDING;
    fetch.set = set;
    fetch.pieces = pieces_of(results, set != LAST_SET);
    fetch.share = fetch.job->window;
    fetch.under_way = 0;
    pace_reset(&fetch.pace);
    send_piece(NULL);
    return true;
}

/* Lets the results be removed. */
static void release(void)
{
    char *problem = fetch.holds == HOLDS_KEPT ? recover_remove() : custody_release(scratch_for_staging());
    if (problem && fetch.agent)
        send_text(MSG_NOTE, NOTE_WARNING, problem);
    free(problem);
}

/* Results that stay keep the shipped files with them only if they lie among those. */
static struct results find_last(void)
{
    fetch.searched = true;
    if (fetch.holds == HOLDS_KEPT)
        return recover_results();
    struct results results = results_find(false);
    if (!has_any(&results))
        release();
    else if (!results.beside_shipped && !results.problem)
        custody_forgo_shipped();
    return results;
}

static void finish(void)
{
    link_post(fetch.agent, MSG_KEEPER_FETCHED, 0, 0, NULL);
    stream_flush(&fetch.agent->lanes[LANE_ORDERS]);
    fetch.done();
}

static void send_last_set(void)
{
    struct results results = find_last();
    if (results.warning)
        send_text(MSG_NOTE, NOTE_WARNING, results.warning);
    if (!offer_set(LAST_SET, results))
        finish();
}

void fetch_start(void (*done)(void))
{
    fetch.done = done;
    if (!fetch.holds)
        done();
    else if (fetch.state == SET_NONE)
        send_last_set();
}

/* The last set waits for the answer to an earlier one, which decides what has changed since. */
static void end_set(bool stored)
{
    fetch.state = SET_NONE;
    pieces_free(&fetch.pieces);
    if (stored)
        (fetch.set == LAST_SET ? release : results_accept)();
    if (fetch.set == LAST_SET)
        finish();
    else if (fetch.done)
        send_last_set();
}

static void hold_kept_results(const char *host)
{
    char *directories = recover_find(host);
    if (directories) {
        fetch.holds = HOLDS_KEPT;
        send_text(MSG_FETCH, FETCH_HELD, directories);
    }
    free(directories);
}

void fetch_hear_reply(struct reader body)
{
    enum fetch_reply reply = get_u8(&body);
    uint32_t set = get_u32(&body);
    fetch.refused |= reply == FETCH_KEEP;
    if (reply == FETCH_RECOVER) {
        hold_kept_results(get_string(&body));
    } else if (reply == FETCH_TAKE) {
        if (fetch.holds && fetch.state == SET_NONE && !fetch.done && !fetch.refused)
            offer_set(set, results_find(true));
    } else if (fetch.state == SET_NONE || (reply != FETCH_KEEP && set != fetch.set)) {
        return;
    } else if (reply == FETCH_WRITTEN) {
        fetch.under_way -= get_u32(&body);
        fetch.share = get_u32(&body);
        pace_acknowledged(&fetch.pace, loop_now());
        timer_start(&fetch.sending, 0, send_piece, NULL);
    } else {
        end_set(reply == FETCH_STORED && fetch.state == SET_SENT);
    }
}

static void search_in_helper(void *context)
{
    (void)context;
    fetch.agent = NULL;
    fetch.pieces.results = find_last();
}

void fetch_give_up(void)
{
    enum { LONGEST_CALL = 2000 };
    struct task_end end = {0};
    timer_stop(&fetch.sending);
    if (fetch.holds == HOLDS_OWN && !fetch.searched)
        task_run(&(struct task_plan){search_in_helper, .patience = LONGEST_CALL,
                                     .timeout = HURRIED_REMOVAL_TIMEOUT},
                 &end);
    free(end.message);
}
