#include "front/timed_io.h"

#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

static void interrupt(int number)
{
    (void)number;
}

static void arm(bool on)
{
    enum { MOMENT = 20 * 1000 * 1000 };
    static timer_t timer;
    static bool made;
    if (!made) {
        /* SIGALRM belongs to the user, and is passed on to the ranks. */
        sigset_t urgent;
        sigemptyset(&urgent);
        sigaddset(&urgent, SIGURG);
        sigaction(SIGURG, &(struct sigaction){.sa_handler = interrupt}, NULL);
        sigprocmask(SIG_UNBLOCK, &urgent, NULL);
        made = timer_create(CLOCK_MONOTONIC,
                            &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGURG},
                            &timer) == 0;
    }
    if (made)
        timer_settime(timer, 0, &(struct itimerspec){{0, MOMENT}, {0, on ? MOMENT : 0}}, NULL);
}

static ssize_t disarm(ssize_t result)
{
    int error = errno;
    arm(false);
    errno = error == EINTR ? EAGAIN : error;
    return result;
}

ssize_t timed_read(int fd, void *bytes, size_t size)
{
    arm(true);
    return disarm(read(fd, bytes, size));
}

ssize_t timed_write(int fd, const void *bytes, size_t size)
{
    arm(true);
    return disarm(write(fd, bytes, size));
}
