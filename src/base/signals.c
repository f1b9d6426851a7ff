#include "base/signals.h"

#include <limits.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

#include "base/text.h"

static const char *const names[] = {
    [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT",     [SIGILL] = "ILL",   [SIGTRAP] = "TRAP",
    [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",       [SIGKILL] = "KILL", [SIGUSR1] = "USR1",
    [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2", [SIGPIPE] = "PIPE",     [SIGALRM] = "ALRM", [SIGTERM] = "TERM",
    [SIGCHLD] = "CHLD", [SIGCONT] = "CONT", [SIGSTOP] = "STOP",     [SIGTSTP] = "TSTP", [SIGTTIN] = "TTIN",
    [SIGTTOU] = "TTOU", [SIGURG] = "URG",   [SIGXCPU] = "XCPU",     [SIGXFSZ] = "XFSZ", [SIGPROF] = "PROF",
    [SIGIO] = "IO",     [SIGPWR] = "PWR",   [SIGVTALRM] = "VTALRM", [SIGSYS] = "SYS",   [SIGWINCH] = "WINCH",
};

const char *signal_name(int number)
{
    static char text[24];
    if (number > 0 && (size_t)number < COUNT(names) && names[number])
        return names[number];
    if (number == FIRST_REALTIME)
        return "RTMIN";
    if (number > FIRST_REALTIME)
        snprintf(text, sizeof text, "RTMIN+%d", number - FIRST_REALTIME);
    else
        snprintf(text, sizeof text, "%d", number);
    return text;
}

int signal_number(const char *name)
{
    uint32_t number;
    if (text_number(name, 1, (uint32_t)SIGRTMAX, &number))
        return (int)number;
    if (strncasecmp(name, "SIG", 3) == 0)
        name += 3;
    for (int i = 1; i <= SIGRTMAX; i++)
        if (strcasecmp(name, signal_name(i)) == 0)
            return i;
    return 0;
}

void signal_add_unless_ignored(sigset_t *set, int number)
{
    /* musl's sigaddset refuses FIRST_REALTIME, which it needs only in a program with threads. */
    struct sigaction inherited;
    if (sigaction(number, NULL, &inherited) < 0 || inherited.sa_handler != SIG_IGN)
        ((unsigned long *)set)[(number - 1) / LONG_BIT] |= 1UL << (number - 1) % LONG_BIT;
}

bool signal_asks_to_end(int number)
{
    return number == SIGHUP || number == SIGINT || number == SIGQUIT || number == SIGTERM;
}

bool signal_every(int number, uint32_t milliseconds)
{
    timer_t timer;
    struct timespec interval = {milliseconds / 1000, milliseconds % 1000 * 1000000L};
    return timer_create(CLOCK_MONOTONIC,
                        &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number},
                        &timer) == 0 &&
           timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL) == 0;
}
