#include "base/loop.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

enum { BATCH = 64, LATENESS = 250, LONGEST_SLEEP = 3600 * 1000 };

static struct loop {
    bool ready, stopped;
    int epoll;
    struct epoll_event batch[BATCH];
    int batch_size;
    struct timer timers; /* the head of a ring, soonest first */
    uint64_t now, sampled;
    struct watch signals;
    void (*handle_signal)(int, bool);
    void **garbage;
    size_t garbage_count;
} loop;

static uint64_t read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

static int needed(int fd, const char *call, const char *kernel_option)
{
    if (fd >= 0)
        return fd;
    if (errno == ENOSYS || errno == EPERM)
        complain(
            "this system does not allow %s; mpilite needs a kernel with %s, and no sandbox that forbids it",
            call, kernel_option);
    else
        complain("cannot wait for events: %s; see ulimit -n", strerror(errno));
    _exit(125);
}

static void prepare(void)
{
    if (loop.ready)
        return;
    loop.ready = true;
    loop.epoll = needed(epoll_create1(EPOLL_CLOEXEC), "epoll", "CONFIG_EPOLL");
    loop.timers.before = loop.timers.after = &loop.timers;
    loop.sampled = read_clock(CLOCK_MONOTONIC);
}

void loop_reset(void)
{
    if (loop.ready)
        close(loop.epoll);
    if (loop.handle_signal)
        close(loop.signals.fd);
    loop = (struct loop){0};
}

uint64_t loop_now(void)
{
    return loop.now;
}

uint64_t boot_clock(void)
{
    return read_clock(CLOCK_BOOTTIME);
}

uint64_t wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

bool timer_running(const struct timer *timer)
{
    return timer->after != NULL;
}

void timer_stop(struct timer *timer)
{
    if (!timer->after)
        return;
    timer->before->after = timer->after;
    timer->after->before = timer->before;
    timer->before = timer->after = NULL;
}

static void insert_before(struct timer *timer, struct timer *next)
{
    timer->after = next;
    timer->before = next->before;
    next->before->after = timer;
    next->before = timer;
}

void timer_start(struct timer *timer, uint64_t milliseconds, void (*fire)(void *), void *context)
{
    prepare();
    timer_stop(timer);
    *timer = (struct timer){NULL, NULL, loop.now + milliseconds, fire, context};
    /* Nearly every timer belongs at one end of the ring. */
    struct timer *next = &loop.timers;
    if (timer->due < loop.timers.before->due)
        for (next = loop.timers.after; next->due < timer->due;)
            next = next->after;
    insert_before(timer, next);
}

static void fire_timers(void)
{
    /* Timers that these start wait for the next turn, so they cannot starve the descriptors. */
    struct timer due = {.before = &due, .after = &due};
    for (struct timer *timer; (timer = loop.timers.after) != &loop.timers && timer->due <= loop.now;) {
        timer_stop(timer);
        insert_before(timer, &due);
    }
    for (struct timer *timer; (timer = due.after) != &due;) {
        timer_stop(timer);
        timer->fire(timer->context);
    }
}

static void always_ready(void *context)
{
    struct watch *watch = context;
    timer_start(&watch->always, 0, always_ready, watch);
    watch->ready(watch->context, watch->events);
}

void watch_stop(struct watch *watch)
{
    if (!watch->events)
        return;
    watch->events = 0;
    timer_stop(&watch->always);
    epoll_ctl(loop.epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    for (int i = 0; i < loop.batch_size; i++)
        if (loop.batch[i].data.ptr == watch)
            loop.batch[i].data.ptr = NULL;
}

void watch_set(struct watch *watch, int fd, unsigned events, void (*ready)(void *, unsigned), void *context)
{
    watch->ready = ready;
    watch->context = context;
    if (!events)
        watch_stop(watch);
    if (events == watch->events)
        return;
    prepare();
    struct epoll_event event = {(events & WATCH_READ ? EPOLLIN : 0) | (events & WATCH_WRITE ? EPOLLOUT : 0),
                                {.ptr = watch}};
    if (epoll_ctl(loop.epoll, watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, &event) < 0)
        timer_start(&watch->always, 0, always_ready, watch);
    watch->fd = fd;
    watch->events = events;
}

static void read_signal(void *context, unsigned events)
{
    (void)context, (void)events;
    struct signalfd_siginfo info;
    if (read(loop.signals.fd, &info, sizeof info) == sizeof info)
        loop.handle_signal((int)info.ssi_signo, info.ssi_code == SI_KERNEL);
}

void loop_signals(const sigset_t *signals, void (*handle)(int, bool))
{
    loop.handle_signal = handle;
    int fd = needed(signalfd(-1, signals, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd", "CONFIG_SIGNALFD");
    watch_set(&loop.signals, fd, WATCH_READ, read_signal, NULL);
}

void loop_free(void *memory)
{
    if (memory)
        *APPEND(loop.garbage, loop.garbage_count) = memory;
}

void loop_stop(void)
{
    loop.stopped = true;
}

static void wait_for_events(void)
{
    const struct timer *next = loop.timers.after;
    uint64_t sleep = next == &loop.timers ? LONGEST_SLEEP : next->due - LESSER(next->due, loop.now);
    sleep = LESSER(sleep, LONGEST_SLEEP);
    int count = epoll_wait(loop.epoll, loop.batch, BATCH, (int)sleep);
    loop.batch_size = GREATER(count, 0);
    uint64_t sample = read_clock(CLOCK_MONOTONIC);
    loop.now += LESSER(sample - loop.sampled, sleep + LATENESS);
    loop.sampled = sample;
}

void loop_run(void)
{
    prepare();
    for (loop.stopped = false; !loop.stopped;) {
        wait_for_events();
        for (int i = 0; i < loop.batch_size; i++) {
            struct watch *watch = loop.batch[i].data.ptr;
            uint32_t seen = loop.batch[i].events;
            unsigned events =
                (seen & ~(uint32_t)EPOLLOUT ? WATCH_READ : 0) | (seen & ~(uint32_t)EPOLLIN ? WATCH_WRITE : 0);
            if (watch && events & watch->events)
                watch->ready(watch->context, events & watch->events);
        }
        loop.batch_size = 0;
        fire_timers();
        while (loop.garbage_count)
            free(loop.garbage[--loop.garbage_count]);
    }
}
