#include "front/startup.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/helper.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "common/hang.h"
#include "common/job_sockets.h"
#include "front/early_control.h"

/* Milliseconds. The watchdog counts its ticks, so that time for which the front is stopped is left out. */
enum { TICK = 50, STUCK = 200, WARN_AFTER = 10 * 1000, LAST_WORDS = 3000 };

static struct {
    pthread_t watchdog;
    bool watching;
    bool finished;
    struct helper self;
    sigset_t ending, mask_before, taken;
    char id[JOB_ID_SIZE + 1];
    /* The main thread sets these three, and `finished`, while the watchdog runs. */
    int listener;
    uint32_t timeout_ticks; /* 0 for no limit */
    const char *name;
    uint64_t timeout, waited;
    int caller;         /* whose request the watchdog waits for, or -1 */
    uint64_t called_at; /* by `waited` */
} startup = {.listener = -1, .caller = -1};

void die_by(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    signal(number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

/* Stderr and the control socket may hang too. So while they are used, a signal ends the process by itself. */
static void let_signals_in(bool allowed)
{
    pthread_sigmask(allowed ? SIG_UNBLOCK : SIG_BLOCK, &startup.ending, NULL);
}

static void say_hang(enum hang hang, const char *path)
{
    char *message = hang_message(hang, (struct hang_facts){.path = path});
    complain("%s", message);
    free(message);
}

/* Ends the process by the signal, or with 0 as --timeout does. */
static _Noreturn void give_up(int number)
{
    let_signals_in(true);
    signal_every(number ? number : SIGTERM, LAST_WORDS);
    const char *path = helper_stuck_on(&startup.self, STUCK);
    char *stuck = path ? text_copy(path) : NULL;
    free(job_sockets_remove());
    bool writable = poll(&(struct pollfd){2, POLLOUT, 0}, 1, TICK) > 0;
    if (writable && !number)
        complain("the job ran out of its %g s (--timeout)", (double)startup.timeout / 1000);
    if (writable && stuck)
        say_hang(HANG_GAVE_UP, stuck);
    if (number)
        die_by(number);
    _exit(number ? 128 + number : STATUS_TIMEOUT);
}

/* Returns a caller that has sent its request or has run out of time, or -1. */
static int take_caller(void)
{
    int listener = ATOMIC_GET(startup.listener);
    if (startup.caller < 0 && listener >= 0) {
        startup.caller = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        startup.called_at = startup.waited;
    }
    int fd = startup.caller;
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, 0) <= 0 &&
        startup.waited - startup.called_at < EARLY_REQUEST_TIMEOUT)
        return -1;
    startup.caller = -1;
    return fd;
}

static void serve_caller(void)
{
    int fd = take_caller();
    if (fd < 0)
        return;
    struct strings about = {0};
    strings_add(&about, startup.id);
    const char *name = ATOMIC_GET(startup.name);
    strings_add(&about, name ? name : "");
    strings_add(&about, "starting");
    strings_add_format(&about, "%.1f", (double)startup.waited / 1000);
    strings_add(&about, ""); /* its ranks and nodes are not yet known */
    strings_add(&about, "");
    strings_add_format(&about, "%d", getpid());
    int number = early_control_serve(fd, &about);
    if (number)
        give_up(number);
}

/* Takes a signal of the set that is pending, or comes within so many milliseconds; otherwise returns -1. */
static int take_signal(sigset_t set, int also, long milliseconds)
{
    sigaddset(&set, also);
    return sigtimedwait(&set, NULL, &(struct timespec){0, milliseconds * 1000000});
}

/*
 * Returns false once start-up has finished. Until the first tick, signals are left for the front's own
 * loop.
 */
static bool wait_for_tick(void)
{
    if (!ATOMIC_GET(startup.finished))
        take_signal((sigset_t){0}, SIGURG, TICK);
    return !ATOMIC_GET(startup.finished);
}

static void *watch(void *context)
{
    /* Not sigfillset, which in musl leaves out a signal that the front passes on. */
    sigset_t all;
    memset(&all, 0xff, sizeof all);
    pthread_sigmask(SIG_SETMASK, &all, NULL);
    for (bool warned = false; wait_for_tick();) {
        startup.waited += TICK;
        int number = take_signal(startup.ending, SIGTSTP, 0);
        if (number == SIGTSTP)
            kill(getpid(), SIGSTOP);
        else if (number > 0)
            give_up(number);
        uint32_t timeout_ticks = ATOMIC_GET(startup.timeout_ticks);
        if (timeout_ticks && startup.waited >= (uint64_t)timeout_ticks * TICK + STUCK)
            give_up(0);
        serve_caller();
        /* With --timeout the message comes then, so that a hung stderr cannot hold that up. */
        const char *path = warned || timeout_ticks ? NULL : helper_stuck_on(&startup.self, WARN_AFTER);
        if (path) {
            let_signals_in(true);
            say_hang(HANG_STILL_WAITING, path);
            let_signals_in(false);
            warned = true;
        }
    }
    return context;
}

void startup_begin(void)
{
    random_hex(startup.id, JOB_ID_SIZE);
    /* A letter first, so that no id reads as a pid. */
    startup.id[0] = (char)('a' + startup.id[0] % 6);
    sigemptyset(&startup.ending);
    for (int number = 1; number <= SIGTERM; number++)
        if (signal_asks_to_end(number))
            signal_add_unless_ignored(&startup.ending, number);
    startup.self = helper_self();
    pthread_sigmask(SIG_BLOCK, &startup.ending, &startup.mask_before);
    startup.watching = pthread_create(&startup.watchdog, NULL, watch, NULL) == 0;
    if (!startup.watching)
        pthread_sigmask(SIG_SETMASK, &startup.mask_before, NULL);
}

const char *startup_job_id(void)
{
    return startup.id;
}

static void never_called(int number)
{
    (void)number;
}

const sigset_t *startup_take_signals(void)
{
    static const int others[] = {SIGTSTP,   SIGWINCH, SIGUSR1, SIGUSR2, SIGALRM,
                                 SIGVTALRM, SIGPROF,  SIGXCPU, SIGPWR,  SIGIO};
    sigset_t *signals = &startup.taken;
    *signals = startup.ending;
    for (size_t i = 0; i < COUNT(others); i++)
        signal_add_unless_ignored(signals, others[i]);
    for (int number = FIRST_REALTIME; number <= SIGRTMAX; number++)
        signal_add_unless_ignored(signals, number);
    /*
     * SIGCHLD must not be ignored. It gets a handler and not SIG_DFL, because musl unblocks FIRST_REALTIME
     * when a program sets its first handler, and that must happen before the signals are blocked below.
     */
    signal(SIGCHLD, never_called);
    sigaddset(signals, SIGCHLD);
    sigaddset(signals, SIGCONT);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    pthread_sigmask(SIG_BLOCK, signals, NULL);
    return signals;
}

void startup_set_options(const struct plan *plan)
{
    startup.timeout = plan->timeout;
    ATOMIC_SET(startup.timeout_ticks, (uint32_t)LESSER((plan->timeout + TICK - 1) / TICK, UINT32_MAX));
    ATOMIC_SET(startup.name, plan->name);
}

int startup_list_job(void)
{
    ATOMIC_SET(startup.listener, job_sockets_enter(startup.id));
    return startup.listener;
}

static void end_watch(void)
{
    if (!startup.watching)
        return;
    ATOMIC_SET(startup.finished, true);
    pthread_kill(startup.watchdog, SIGURG);
    pthread_join(startup.watchdog, NULL);
    /* A caller that is hung up on calls again. A writer may have inherited the socket, so closing is not
     * enough. */
    shutdown(startup.caller, SHUT_RDWR);
    file_close(&startup.caller);
    startup.watching = false;
}

uint64_t startup_finish(void)
{
    end_watch();
    return startup.timeout - LESSER(startup.timeout, startup.waited);
}

void startup_cancel(void)
{
    free(job_sockets_remove());
    end_watch();
    pthread_sigmask(SIG_SETMASK, &startup.mask_before, NULL);
}
