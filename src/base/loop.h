/*
 * The process's one event loop: descriptors, timers and signals. Zeroed timers and watches are idle, and
 * either may be stopped at any moment, also from a callback.
 */
#ifndef BASE_LOOP_H
#define BASE_LOOP_H

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

struct timer {
    struct timer *before, *after;
    uint64_t due;
    void (*fire)(void *context);
    void *context;
};

/* Restarts a timer that runs. With no delay it fires after the events at hand. */
void timer_start(struct timer *timer, uint64_t milliseconds, void (*fire)(void *), void *context);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);

enum { WATCH_READ = 1, WATCH_WRITE = 2 };

struct watch {
    int fd;
    unsigned events;
    void (*ready)(void *context, unsigned events);
    void *context;
    struct timer always; /* for what cannot be polled: a regular file is always ready */
};

/* With no events, stops it. A watch must be stopped before its descriptor is closed or changed. */
void watch_set(struct watch *watch, int fd, unsigned events, void (*ready)(void *, unsigned), void *context);
void watch_stop(struct watch *watch);

/* Delivers these signals as events; the caller blocks them. `by_kernel` holds for a terminal's keys. */
void loop_signals(const sigset_t *signals, void (*handle)(int number, bool by_kernel));
/* Frees memory once the callbacks at hand have returned. */
void loop_free(void *memory);
void loop_run(void);
void loop_stop(void);
/* After fork: forgets all that the parent waited for. */
void loop_reset(void);

/*
 * Milliseconds in which this process was able to run. Time for which it was frozen is left out, as far as
 * that exceeds the nearest timer, so a thaw does not make every deadline pass at once.
 */
uint64_t loop_now(void);
/* Milliseconds since the machine started, with all the time for which it or this process stood still. */
uint64_t boot_clock(void);
/* Milliseconds since 1970. */
uint64_t wall_clock(void);

#endif
