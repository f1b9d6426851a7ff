#include "coordinator/control_server.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/acceptor.h"
#include "base/file.h"
#include "base/signals.h"
#include "common/control_wire.h"
#include "common/job_sockets.h"
#include "coordinator/driver.h"
#include "plan/queue_entry.h"
#include "transport.h"

enum { MOST_CALLERS = 64, PULSE = 1000, IDLE_TIMEOUT = 30 * 1000 };

struct caller {
    struct link link;
    bool busy;    /* with a request, which outlasts the connection */
    bool killing; /* so it waits for the job's end */
    uint32_t losses;
    struct timer timer;
};

static struct {
    struct caller *callers[MOST_CALLERS];
    struct attempt *attempt;
    char *staged; /* rank 0's staged directory, as HOST:PATH; or NULL */
    int listener;
    struct acceptor acceptor;
    struct timer renewal;
    size_t caller_count;
    bool closed;
} control;

static void reply(struct caller *caller, enum control_reply kind, struct strings *cells)
{
    struct buffer body = {0};
    put_strings(&body, cells);
    strings_free(cells);
    link_post(&caller->link, MSG_CONTROL, 0, kind, &body);
}

static void accept_caller(void *context, int fd);

/* Callers beyond MOST_CALLERS wait in the backlog. */
static void listen_if_room(void)
{
    if (control.listener >= 0 && !control.closed && control.caller_count < MOST_CALLERS)
        acceptor_start(&control.acceptor, control.listener, accept_caller, NULL);
    else
        acceptor_stop(&control.acceptor);
}

static void hang_up(void *context)
{
    struct caller *caller = context;
    link_close(&caller->link);
    timer_stop(&caller->timer);
    for (size_t i = 0; i < MOST_CALLERS && !caller->busy; i++)
        if (control.callers[i] == caller) {
            control.callers[i] = NULL;
            loop_free(caller);
            control.caller_count--;
            listen_if_room();
        }
}

static void finish(struct caller *caller, const char *error)
{
    struct strings words = {0};
    if (error)
        strings_add(&words, error);
    reply(caller, CONTROL_END, &words);
    caller->busy = false;
    timer_start(&caller->timer, caller->link.lanes[LANE_ORDERS].open ? IDLE_TIMEOUT : 0, hang_up, caller);
}

static const char *lost_meanwhile(const struct caller *caller)
{
    return caller->losses == driver_records()->losses ? NULL : "a node was lost before it had answered";
}

static void answered(void *context, struct answers *answers)
{
    const struct records *records = driver_records();
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->items[i];
        struct strings cells = records_row(records, answer->node, answer->proc, &answer->cells);
        reply(context, CONTROL_ROW, &cells);
    }
    finish(context, lost_meanwhile(context));
}

static void fetched(void *context, struct answers *answers)
{
    finish(context, answers->count ? answers->items->cells.items[0] : NULL);
}

static void describe(struct caller *caller)
{
    const struct records *records = driver_records();
    struct strings cells =
        attempt_describe(records->attempt, machine_state_name(driver_machine()), wall_clock(),
                         GREATER(plan_size(records->plan), records->rank_count), records_busy_nodes(records));
    strings_add(&cells, control.staged ? control.staged : "");
    reply(caller, CONTROL_ROW, &cells);
    finish(caller, NULL);
}

/* A signal does what it would do if it were sent to the launcher. */
static void obey_signal(struct caller *caller, int number)
{
    struct callback callback = {answered, caller};
    if (number == SIGSTOP || number == SIGTSTP || number == SIGCONT) {
        driver_handle(
            &(struct event){number == SIGCONT ? EVENT_RESUME : EVENT_SUSPEND, .callback = callback});
    } else if (signal_asks_to_end(number) || number == SIGKILL) {
        struct event end = {EVENT_END, .signal = number, .status = 128 + number};
        end.text =
            caller->killing ? "the job was ended by mpilite --kill" : "the job was ended by mpilite --signal";
        /* --kill is answered by control_server_close. */
        end.callback = caller->killing ? (struct callback){0} : callback;
        driver_handle(&end);
    } else {
        struct buffer name = {0};
        put_string(&name, signal_name(number));
        driver_order(MSG_SIGNAL, ALL_NODES, &name, answered, caller);
    }
}

static void pulse(void *context)
{
    struct caller *caller = context;
    reply(caller, CONTROL_ALIVE, &(struct strings){0});
    timer_start(&caller->timer, PULSE, pulse, caller);
}

static void hear(void *context, struct frame *frame)
{
    static const int signals[VERB_COUNT] = {
        [VERB_SUSPEND] = SIGSTOP, [VERB_RESUME] = SIGCONT, [VERB_KILL] = SIGTERM};
    struct caller *caller = context;
    struct control_request request;
    /* After control_server_close the caller calls again, and finds the next attempt or no job. */
    if (caller->busy || control.closed) {
        hang_up(caller);
        return;
    }
    if (frame->type != MSG_CONTROL || !get_request(frame->body, &request)) {
        finish(caller, "it runs under " IDENTITY ", which does not know this request");
        return;
    }
    caller->busy = true;
    caller->killing = request.verb == VERB_KILL;
    caller->losses = driver_records()->losses;
    timer_start(&caller->timer, PULSE, pulse, caller);
    if (request.verb == VERB_DESCRIBE)
        describe(caller);
    else if (request.verb == VERB_FETCH)
        driver_handle(&(struct event){EVENT_FETCH_NOW, .callback = {fetched, caller}});
    else if (request.verb == VERB_PS || request.verb == VERB_STACKS)
        driver_order(request.verb == VERB_PS ? MSG_PS : MSG_STACKS, ALL_NODES, &(struct buffer){0}, answered,
                     caller);
    else
        obey_signal(caller, request.verb == VERB_SIGNAL ? request.signal : signals[request.verb]);
}

static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)lane, (void)why;
    hang_up(context);
}

static void accept_caller(void *context, int fd)
{
    (void)context;
    if (!job_sockets_admits(fd)) {
        close(fd);
        return;
    }
    size_t place = 0;
    while (control.callers[place])
        place++;
    control.caller_count++;
    listen_if_room();
    struct caller *caller = control.callers[place] = mem_new(1, sizeof *caller);
    link_open(&caller->link, fd, fd, hear, hear_end, caller);
    timer_start(&caller->timer, IDLE_TIMEOUT, hang_up, caller);
}

/* The queue's files come first, since other jobs take the socket as the sign that all are there. */
static void renew_socket(void *context)
{
    struct attempt *attempt = control.attempt;
    bool holds =
        attempt->queue.path && !attempt->queue.released && !attempt->status && !job_sockets_may_hang();
    if (holds && !queue_entry_renew(attempt)) {
        timer_start(&control.renewal, RENEWAL_LOOK, renew_socket, context);
        return;
    }
    int renewed = job_sockets_renew();
    if (renewed >= 0) {
        acceptor_stop(&control.acceptor);
        file_close(&control.listener);
        control.listener = renewed;
        listen_if_room();
    }
    timer_start(&control.renewal, RENEWAL_INTERVAL, renew_socket, context);
}

void control_server_open(struct attempt *attempt)
{
    control.attempt = attempt;
    control.listener = attempt->control;
    listen_if_room();
    /* At once, too: the front's listener is useless if an earlier attempt had to make the socket again. */
    renew_socket(NULL);
}

void control_server_note_staged(uint32_t node, const char *directory)
{
    free(control.staged);
    control.staged = node < driver_records()->node_count
                         ? text_format("%s:%s", driver_records()->hosts[node].name, directory)
                         : NULL;
}

void control_server_close(void)
{
    control.closed = true;
    timer_stop(&control.renewal);
    listen_if_room();
    for (size_t i = 0; i < MOST_CALLERS; i++) {
        struct caller *caller = control.callers[i];
        if (caller && caller->busy && caller->killing)
            finish(caller, machine_has_survivor(driver_machine()) ? "a process outlived SIGKILL"
                                                                  : lost_meanwhile(caller));
    }
}

bool control_server_written(void)
{
    bool written = true;
    for (size_t i = 0; i < MOST_CALLERS; i++)
        if (control.callers[i]) {
            stream_flush(&control.callers[i]->link.lanes[LANE_ORDERS]);
            written &= !control.callers[i]->link.lanes[LANE_ORDERS].out.size;
        }
    return written;
}
