/*
 * unruly MODE: a rank that is hard to end. Prints "ready" once it is. Nothing of it outlasts a minute.
 *   plain     sleeps
 *   brief     exits with 0
 *   failing   exits with 1
 *   daemon    ignores every signal that it can, and so does its daemon
 *   swarm     the same, and forks short-lived daemons without pause, up to 50 at a time
 *   hop       the same, and its daemon moves to a new pid and session without pause
 */
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { LIFETIME = 60, MOST_CHILDREN = 50 };

static time_t began;

static bool in_time(void)
{
    return time(NULL) - began < LIFETIME;
}

static void swarm(void)
{
    for (int children = 0; in_time(); children++) {
        if (children >= MOST_CHILDREN)
            wait(NULL);
        if (fork() == 0) {
            setsid();
            usleep(10 * 1000);
            _exit(0);
        }
    }
}

static _Noreturn void be_daemon(bool hop)
{
    do {
        if (fork() > 0)
            _exit(0);
        setsid();
    } while (hop && in_time());
    sleep(hop ? 0 : LIFETIME);
    _exit(0);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "plain";
    began = time(NULL);
    if (strcmp(mode, "brief") == 0 || strcmp(mode, "failing") == 0)
        return strcmp(mode, "failing") == 0;
    if (strcmp(mode, "plain") != 0) {
        for (int number = 1; number < NSIG; number++)
            if (number != SIGCHLD)
                signal(number, SIG_IGN);
        if (fork() == 0)
            be_daemon(strcmp(mode, "hop") == 0);
        wait(NULL);
    }
    dprintf(1, "ready\n");
    if (strcmp(mode, "swarm") == 0)
        swarm();
    else
        sleep(LIFETIME);
    return 0;
}
