/*
 * The head's side of a set. It passes the nodes' pieces to the storer, paces the nodes, decides whether the
 * set is complete, and knows whose results are not yet stored. See files/wire/fetch.h.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/task.h"
#include "files/head/fetch_folder.h"
#include "files/head/fetch_report.h"
#include "files/head/fetch_write.h"
#include "files/head/internal.h"
#include "files/wire/fetch.h"

/* All nodes together may have ALL_WINDOWS under way, which bounds the memory of every agent. */
enum { ALL_WINDOWS = 8 << 20, LEAST_WINDOW = 16 << 10, LAST_WAIT = 1000 };

struct source {
    enum {
        SOURCE_CLEAR,   /* it has no results, or they are stored */
        SOURCE_HOLDING, /* it may have some */
        SOURCE_ASKED,   /* by FETCH_TAKE */
        SOURCE_SENDING,
        SOURCE_WHOLE, /* its part of the set is in the private folder */
        SOURCE_FAILED,
    } state;
    bool over; /* FETCH_OVER has come */
    char *directory, *problem;
};

/* The set at hand. */
static struct {
    enum { SET_NONE, SET_ARRIVING, SET_CLOSING } state;
    uint32_t number;
    uint32_t settled; /* no node below this one will send more of it */
    uint32_t sending;
    uint64_t files, bytes, written;
    size_t unanswered; /* frames that the storer has been given */
    bool needs_storer, has_moves, complete, stored;
    bool was_half_moved; /* an earlier set, whose moves this one finishes first */
    char *problem;       /* why it is not stored, or NULL */
    struct buffer ledger;
} set;

static struct {
    struct source *sources; /* by node; NULL until one has reported */
    uint32_t sets;          /* that were asked for */
    struct task storer;
    struct buffer waiting; /* frames that have come while a set was closing */
    char *problem;         /* why all was stopped, or NULL */
    bool refused;          /* and the nodes have been told */
    bool half_moved, finishing;
} fetch;

static uint32_t node_count(void)
{
    return fetch.sources ? files_head.plan->host_count + 1 : 0;
}

static void reply(uint32_t node, enum fetch_reply kind, uint32_t size)
{
    struct buffer body = {0};
    put_u8(&body, kind);
    put_u32(&body, set.number);
    if (kind == FETCH_RECOVER)
        put_string(&body, files_head.hosts[node].name);
    put_u32(&body, size);
    put_u32(&body, GREATER(ALL_WINDOWS / GREATER(set.sending, 1), LEAST_WINDOW));
    files_head.hooks->reply(node, reader_of(body.data, body.size));
    buffer_free(&body);
}

static void tell_of_left_results(uint32_t node)
{
    const struct source *source = &fetch.sources[node];
    const char *why = source->problem ? source->problem : fetch.problem;
    char *text = text_format("%s results stay in %s: %s", source->state == SOURCE_HOLDING ? "any" : "the",
                             source->directory, why ? why : "the node was lost");
    files_head.hooks->results_left(node, text);
    free(text);
}

static void conclude(void)
{
    bool left = false;
    for (uint32_t node = 0; node < node_count(); node++)
        left |= fetch.sources[node].state != SOURCE_CLEAR;
    fetch_report_say(left);
    for (uint32_t node = 0; node < node_count(); node++)
        if (fetch.sources[node].state != SOURCE_CLEAR)
            tell_of_left_results(node);
    if (fetch.half_moved) {
        char *base = fetch_folder_base(files_head.plan->fetch, &files_head.attempt->job);
        char *text = text_format("%s holds only a part of the last fetch; mpilite --recover %s finishes it",
                                 base, base);
        files_head.hooks->results_left(HEAD, text);
        free(text);
        free(base);
    }
    files_head.hooks->fetched();
}

static void refuse_more(void)
{
    if (!fetch.refused)
        reply(ALL_NODES, FETCH_KEEP, 0);
    fetch.refused = true;
}

static void answer_nodes(void)
{
    bool last = set.number == LAST_SET;
    for (uint32_t node = 0; node < node_count(); node++) {
        struct source *source = &fetch.sources[node];
        if (last && set.stored && source->state == SOURCE_WHOLE) {
            source->state = SOURCE_CLEAR;
            reply(node, FETCH_STORED, 0);
        } else if (!last && source->state != SOURCE_CLEAR) {
            source->state = SOURCE_HOLDING;
        }
    }
    if (!last)
        reply(ALL_NODES, set.stored ? FETCH_STORED : FETCH_DROPPED, 0);
    if (last && !set.stored && !fetch.problem)
        fetch.problem = text_copy(set.problem);
    if (fetch.problem)
        refuse_more();
}

static void end_set(void)
{
    set.stored |= !set.needs_storer && !set.problem;
    if (!set.stored && !set.problem)
        set.problem = text_copy(TASK_WAS_KILLED);
    if (set.stored && set.ledger.size)
        files_take_ledger(&set.ledger);
    if (set.stored && set.has_moves)
        fetch_report_stored(set.files);
    answer_nodes();
    const char *problem = !set.stored    ? set.problem
                          : set.complete ? NULL
                                         : "not every node has sent its files";
    files_head.hooks->set_over(&(struct files_set){set.number == LAST_SET, set.files, set.bytes, problem});
    free(set.problem);
    buffer_free(&set.ledger);
    set = (__typeof__(set)){0};
    struct buffer waiting = fetch.waiting;
    struct frame frame;
    bool finishing = fetch.finishing;
    fetch.waiting = (struct buffer){0};
    fetch.finishing = false;
    for (struct reader rest = reader_of(waiting.data, waiting.size); get_frame(&rest, &frame);)
        files_hear(&frame);
    buffer_free(&waiting);
    if (finishing)
        files_finish_fetch();
}

static void begin_closing(void)
{
    bool was_arriving = set.state == SET_ARRIVING;
    set.state = SET_CLOSING;
    if (was_arriving && set.number != LAST_SET)
        files_head.hooks->set_arrived();
}

/* The storer removes what has come, or finishes its moves. In a `hurry` it gets LAST_WAIT for that. */
static void abandon_set(const char *why, bool hurry)
{
    if (!set.problem)
        set.problem = text_copy(why);
    begin_closing();
    task_hang_up(&fetch.storer);
    if (hurry)
        task_set_timeout(&fetch.storer, LAST_WAIT);
    if (!fetch.storer.running)
        end_set();
}

static bool is_gone(uint32_t node)
{
    return fetch.finishing || fetch.sources[node].over || !files_head.hooks->is_linked(node);
}

/* For the last set every node is waited for, since its FETCH_HELD may be on its way. */
static bool is_settled(uint32_t node)
{
    int state = fetch.sources[node].state;
    return is_gone(node) || state >= SOURCE_WHOLE || (set.number != LAST_SET && state <= SOURCE_HOLDING);
}

/* Under `continue`, the nodes that are left make a complete set. --recover takes what it can get. */
static bool is_complete(void)
{
    const struct plan *plan = files_head.plan;
    bool needs_all = plan->settings.on_failure != FAILURE_CONTINUE;
    for (uint32_t node = 0; plan->command == COMMAND_RUN && node < node_count(); node++) {
        int state = fetch.sources[node].state;
        bool has_sent = state == SOURCE_CLEAR || state == SOURCE_WHOLE ||
                        (state == SOURCE_HOLDING && set.number != LAST_SET && !is_gone(node));
        if (state == SOURCE_FAILED || (!has_sent && needs_all))
            return false;
    }
    return true;
}

void files_review(void)
{
    while (set.state == SET_ARRIVING && set.settled < node_count() && is_settled(set.settled))
        set.settled++;
    if (set.state != SET_ARRIVING || set.settled < node_count() || set.unanswered)
        return;
    set.complete = is_complete();
    if (!set.complete && set.number != LAST_SET) {
        abandon_set("a node was lost", false);
        return;
    }
    begin_closing();
    task_set_may_idle(&fetch.storer, false);
    task_set_patience(&fetch.storer, (uint64_t)SYNC_PATIENCE * files_head.plan->settings.start_timeout);
    task_give(&fetch.storer,
              &(struct frame){MSG_HELPER, .tag = set.complete ? STORER_PLACE : STORER_SET_APART});
    if (!fetch.storer.running)
        end_set();
}

static void hear_of_node(struct frame *frame)
{
    struct source *source = &fetch.sources[frame->node];
    if (frame->tag == STORER_TOOK) {
        uint32_t size = get_u32(&frame->body);
        task_set_may_idle(&fetch.storer, !--set.unanswered && set.state == SET_ARRIVING);
        set.written += size;
        if (source->state == SOURCE_SENDING && set.state == SET_ARRIVING)
            reply(frame->node, FETCH_WRITTEN, size);
        files_review();
    } else if (source->state == SOURCE_SENDING) {
        set.sending--;
        source->state = frame->tag == STORER_WHOLE ? SOURCE_WHOLE : SOURCE_FAILED;
        if (source->state == SOURCE_WHOLE)
            return;
        char *problem = text_copy(get_string(&frame->body));
        if (set.number == LAST_SET) {
            free(source->problem);
            source->problem = problem;
            reply(frame->node, FETCH_KEEP, 0);
            return;
        }
        char *why = text_format("%s: %s", files_head.hosts[frame->node].name, problem);
        abandon_set(why, false);
        free(why);
        free(problem);
    }
}

static void hear_storer(void *context, struct frame *frame)
{
    (void)context;
    switch (frame->tag) {
    case STORER_APART:
        fetch_report_apart(get_string(&frame->body));
        break;
    case STORER_MOVING:
        fetch.half_moved = set.has_moves = true;
        break;
    case STORER_DETOUR:
        fetch_report_detour(frame->node, get_string(&frame->body));
        break;
    case STORER_LEDGER:
        put_raw(&set.ledger, frame->body.data, frame->body.size);
        break;
    case STORER_DONE: {
        const char *problem = get_string(&frame->body);
        set.stored = !*problem;
        fetch.half_moved = frame->node || (set.was_half_moved && !(set.stored && set.complete));
        if (*problem && !set.problem)
            set.problem = text_copy(problem);
        break;
    }
    default:
        hear_of_node(frame);
    }
}

static void storer_ended(void *context, const struct task_end *end)
{
    (void)context, (void)end;
    begin_closing();
    end_set();
}

/* It is not killed at once, so that it can remove what has come if the file system comes back. */
static void storer_hangs(void *context, const char *message)
{
    (void)context;
    abandon_set(message, true);
}

static void start_storer(void)
{
    static struct storer_set given;
    const struct plan *plan = files_head.plan;
    given = (struct storer_set){set.number, set.was_half_moved};
    set.needs_storer = true;
    /* It outlives this process, to finish its moves or to remove what has come. */
    if (task_start(&fetch.storer,
                   &(struct task_plan){fetch_write_main, hear_storer, storer_ended, storer_hangs, &given,
                                       .helper.outlives_parent = true,
                                       .patience = plan->settings.start_timeout, .may_idle = true,
                                       .hang = HANG_FETCH, .subject = plan->fetch}))
        return;
    char *why = text_format("cannot start a process: %s", strerror(errno));
    abandon_set(why, true);
    free(why);
}

static void begin_set(uint32_t number)
{
    set.state = SET_ARRIVING;
    set.number = number;
    set.was_half_moved = fetch.half_moved;
}

static void hear_found(struct source *source, struct reader body)
{
    uint32_t number = get_u32(&body);
    bool any = get_u8(&body), last = number == LAST_SET;
    if (last ? source->state != SOURCE_HOLDING : source->state != SOURCE_ASKED || number != set.number)
        return;
    source->state = any ? SOURCE_SENDING : last ? SOURCE_CLEAR : SOURCE_HOLDING;
    if (!any || fetch.problem)
        return;
    if (set.state == SET_NONE)
        begin_set(LAST_SET);
    set.files += get_u32(&body);
    set.bytes += get_u64(&body);
    if (!set.sending++ && last)
        files_head.hooks->fetching();
    if (!set.needs_storer)
        start_storer();
}

void files_hear(const struct frame *frame)
{
    if (!fetch.sources)
        fetch.sources = mem_new(files_head.plan->host_count + 1, sizeof *fetch.sources);
    if (set.state == SET_CLOSING) {
        put_frame(&fetch.waiting, frame);
        return;
    }
    struct source *source = &fetch.sources[frame->node];
    struct reader body = frame->body;
    if (frame->tag == FETCH_HELD && !source->directory) {
        *source = (struct source){SOURCE_HOLDING, .directory = text_copy(get_string(&body))};
        files_head.hooks->held();
    } else if (frame->tag == FETCH_FOUND) {
        hear_found(source, body);
    } else if (frame->tag == FETCH_OVER) {
        const char *why = get_string(&body);
        source->over = true;
        source->problem = source->problem || !*why ? source->problem : text_copy(why);
    } else if (frame->tag != FETCH_HELD && source->state == SOURCE_SENDING && set.state == SET_ARRIVING) {
        set.unanswered++;
        task_set_may_idle(&fetch.storer, false);
        task_give(&fetch.storer, frame);
    }
    files_review();
}

void files_take_set(void)
{
    begin_set(++fetch.sets);
    if (fetch.problem) {
        abandon_set(fetch.problem, false);
        return;
    }
    for (uint32_t node = 0; node < node_count(); node++)
        if (fetch.sources[node].state == SOURCE_HOLDING && !is_gone(node))
            fetch.sources[node].state = SOURCE_ASKED;
    reply(ALL_NODES, FETCH_TAKE, 0);
    files_review();
}

void files_drop_set(void)
{
    if (set.state == SET_ARRIVING && set.number != LAST_SET)
        abandon_set("the job is ending", false);
}

void files_recover(uint32_t node)
{
    reply(node, FETCH_RECOVER, 0);
}

/* A node that is lost half way stays SOURCE_SENDING, for the storer may yet have got all of it. */
static bool is_under_way(void)
{
    for (uint32_t node = 0; set.state == SET_ARRIVING && node < node_count(); node++)
        if (fetch.sources[node].state == SOURCE_SENDING && !is_gone(node))
            return true;
    return set.state == SET_CLOSING;
}

void files_stop_fetch(bool for_good)
{
    if (!for_good && !is_under_way())
        return;
    fetch.problem = fetch.problem ? fetch.problem : text_copy("the fetch was interrupted");
    /* A set that is being moved may yet be stored, and then the nodes need not keep their copies. */
    if (set.state != SET_NONE)
        abandon_set(fetch.problem, true);
    else
        refuse_more();
}

void files_finish_fetch(void)
{
    fetch.finishing = true;
    if (set.state == SET_NONE)
        conclude();
    else
        files_review();
}

void fetch_put_progress(struct buffer *line)
{
    if (set.number == LAST_SET && is_under_way())
        put_format(line, "fetching: %.0f/%.0f MiB", (double)LESSER(set.written, set.bytes) / (1 << 20),
                   (double)set.bytes / (1 << 20));
}
