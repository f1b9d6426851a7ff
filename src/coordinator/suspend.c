#include "coordinator/suspend.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/proc.h"
#include "coordinator/event_log.h"
#include "coordinator/main.h"

enum { LOOK = 150 };

static struct {
    pid_t front;
    bool suspended, front_stopped, limited;
    uint64_t time_left; /* while the clock stands */
    void (*time_is_up)(void *);
    struct timer look, clock;
} paused;

static void send_state(uint32_t node, void (*done)(void *, struct answers *), void *context)
{
    struct buffer body = {0};
    put_u8(&body, paused.suspended);
    order_and_wait(MSG_SUSPEND, node, &body, done, context);
}

static void log_event(void *name, struct answers *answers)
{
    (void)answers;
    event_log_plain(name);
}

uint64_t pause_time_left(void)
{
    return timer_running(&paused.clock) ? paused.clock.due - LESSER(paused.clock.due, loop_now())
                                        : paused.time_left;
}

static void run_clock(void)
{
    paused.time_left = pause_time_left();
    timer_stop(&paused.clock);
    if (paused.limited && !paused.suspended)
        timer_start(&paused.clock, paused.time_left, paused.time_is_up, NULL);
}

void pause_set(bool suspended, void (*done)(void *, struct answers *), void *context)
{
    if (suspended != paused.suspended) {
        paused.suspended = suspended;
        run_clock();
        if (!coordinator_ending())
            send_state(ALL_NODES, log_event, (void *)(suspended ? "suspend" : "resume"));
    }
    if (done)
        send_state(ALL_NODES, done, context);
}

void pause_follow_front(bool stopped)
{
    paused.front_stopped = stopped;
    pause_set(stopped, NULL, NULL);
}

bool pause_front_is_stopped(void)
{
    return paused.front_stopped;
}

bool pause_holds(void)
{
    return paused.suspended;
}

void pause_wake_front(void)
{
    if (getppid() == paused.front)
        kill(paused.front, SIGCONT);
}

void pause_repeat(uint32_t node)
{
    if (paused.suspended)
        send_state(node, NULL, NULL);
}

static bool front_is_asked_to_end(void)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGHUP), sigaddset(&ending, SIGINT), sigaddset(&ending, SIGQUIT),
        sigaddset(&ending, SIGTERM);
    return proc_has_pending(paused.front, &ending);
}

/* The front itself tells when it goes on. */
static void look_at_front(void *context)
{
    static int stat = -1;
    if (getppid() != paused.front || !proc_available())
        return;
    bool stopped = proc_poll_state(paused.front, &stat) == 'T';
    if (stopped && front_is_asked_to_end())
        pause_wake_front();
    else if (stopped)
        pause_follow_front(true);
    timer_start(&paused.look, LOOK, look_at_front, context);
}

void pause_start(const struct attempt *attempt, void (*time_is_up)(void *))
{
    paused.front = attempt->front;
    paused.limited = attempt->plan->timeout > 0;
    paused.time_left = attempt->time_left;
    paused.time_is_up = time_is_up;
    run_clock();
    pause_set(attempt->suspended, NULL, NULL);
    timer_start(&paused.look, LOOK, look_at_front, NULL);
}
