#include "coordinator/front_link.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/ranks/keeper_link.h"
#include "agent/ranks/output.h"
#include "agent/tree/children.h"
#include "base/proc.h"
#include "base/signals.h"
#include "common/event_file.h"
#include "coordinator/driver.h"
#include "plan/place.h"

enum { POLL_INTERVAL = 150, PIECE = 64 << 10 };

static struct {
    const struct attempt *attempt;
    struct link link;
    struct timer poll, beat;
} front;

void front_link_send(const struct frame *frame)
{
    link_send(&front.link, frame);
}

void front_link_send_text(enum message type, const char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    link_post(&front.link, type, 0, 0, &body);
}

static void send_in_pieces(enum message type, uint32_t tag, struct buffer bytes)
{
    for (struct reader rest = reader_of(bytes.data, bytes.size); rest.size;)
        front_link_send(&(struct frame){type, 0, tag, get_raw(&rest, LESSER(rest.size, PIECE))});
    buffer_free(&bytes);
}

void front_link_print(const struct column *columns, struct rows *rows)
{
    struct buffer text = {0};
    put_rows(&text, columns, rows, front.attempt->plan->json);
    rows_free(rows);
    send_in_pieces(MSG_FRONT_PRINT, 0, text);
}

void front_link_show_map(const struct world *world)
{
    struct buffer text = {0};
    struct strings problems = {0};
    uint32_t *hosts = mem_new(world->size, sizeof *hosts);
    for (uint32_t rank = 0; rank < world->size; rank++)
        hosts[rank] = driver_records()->nodes[world->nodes[rank]].host;
    place_show(front.attempt->plan, hosts, &text, &problems);
    send_in_pieces(MSG_FRONT_PRINT, 1, text);
    strings_free(&problems);
    free(hosts);
}

void front_link_introduce(const struct world *world)
{
    if (!output_needs_ranks(&front.attempt->plan->output))
        return;
    uint32_t *numbers = number_nodes(world->nodes, world->size);
    for (uint32_t rank = 0; rank < world->size; rank++) {
        struct buffer body = {0};
        put_u32(&body, world->index);
        put_u32(&body, rank);
        put_u32(&body, world->size);
        put_u32(&body, numbers[rank]);
        put_string(&body, driver_records()->hosts[world->nodes[rank]].name);
        link_post(&front.link, MSG_FRONT_RANK, 0, world->first + rank, &body);
    }
    free(numbers);
}

void front_link_send_outcome(const struct outcome *outcome)
{
    struct buffer body = {0};
    send_in_pieces(MSG_FRONT_LOG, 0, event_file_take_unsent());
    if (outcome->next != NEXT_NONE)
        send_in_pieces(MSG_FRONT_LEDGER, 0, buffer_of(files_ledger()));
    wire_outcome((struct wire){.out = &body}, *outcome, front.attempt->plan);
    link_post(&front.link, MSG_FRONT_OUTCOME, 0, 0, &body);
}

bool front_link_flush(void)
{
    stream_flush(&front.link.lanes[LANE_ORDERS]);
    return !front.link.lanes[LANE_ORDERS].out.size;
}

bool front_link_is_open(void)
{
    return front.link.lanes[LANE_ORDERS].open;
}

/* Once the front is dead, its pid may be another's. */
static bool front_lives(void)
{
    return getppid() == front.attempt->front;
}

void front_link_wake(void)
{
    if (front_lives())
        kill(front.attempt->front, SIGCONT);
}

/* A signal that ends the job stays pending in a stopped front, so that is woken to act on it. */
static void poll_front(void *context)
{
    static int stat = -1;
    if (!front_lives() || !proc_available())
        return;
    bool stopped = proc_poll_state(front.attempt->front, &stat) == 'T';
    if (stopped && proc_has_pending(front.attempt->front, signal_asks_to_end))
        front_link_wake();
    else if (stopped)
        driver_handle(&(struct event){.kind = EVENT_FRONT_STOPPED});
    timer_start(&front.poll, POLL_INTERVAL, poll_front, context);
}

/* The front and the keeper both end the job if this process falls silent. */
static void beat(void *context)
{
    front.link.beat_tag = tree_children_left();
    link_beat(&front.link);
    keeper_link_beat();
    timer_start(&front.beat, job_beat(&front.attempt->job), beat, context);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    struct reader body = frame->body;
    switch (frame->type) {
    case MSG_CREDIT:
        output_credit(frame->tag);
        break;
    case MSG_STDIN:
    case MSG_WINDOW:
        driver_handle(&(struct event){EVENT_STDIN, .order = frame->type, .body = body});
        break;
    case MSG_SIGNAL:
        driver_handle(&(struct event){EVENT_ORDER, .order = MSG_SIGNAL, .node = ALL_NODES, .body = body});
        break;
    case MSG_FRONT_END: {
        int number = signal_number(get_string(&body));
        driver_handle(&(struct event){EVENT_END, .signal = number, .status = (int)frame->tag,
                                      .unasked = !get_u8(&body)});
        break;
    }
    case MSG_FRONT_STOPPED:
        driver_handle(&(struct event){.kind = get_u8(&body) ? EVENT_FRONT_STOPPED : EVENT_FRONT_RESUMED});
        break;
    case MSG_FRONT_STDIN_UNKEPT:
        driver_handle(&(struct event){.kind = EVENT_STDIN_UNKEPT});
        break;
    case MSG_FRONT_DRAINED:
        driver_handle(&(struct event){.kind = EVENT_FRONT_DRAINED});
        break;
    default:
        break;
    }
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    link_close(&front.link);
    output_credit_without_end();
    driver_handle(&(struct event){.kind = EVENT_FRONT_GONE});
}

void front_link_open(int fd, const struct attempt *attempt)
{
    front.attempt = attempt;
    link_open(&front.link, fd, fd, hear, hear_end, NULL);
    timer_start(&front.poll, POLL_INTERVAL, poll_front, NULL);
}

void front_link_start_beats(void)
{
    if (!timer_running(&front.beat))
        timer_start(&front.beat, job_beat(&front.attempt->job), beat, NULL);
}

void front_link_beat_soon(void)
{
    timer_start(&front.beat, 0, beat, NULL);
}
