/*
 * stopwatch [-t RANKS FIFO] SECONDS COMMAND...: prints the milliseconds that COMMAND took, or "failed".
 * Its stdout goes to $STOPWATCH_OUTPUT, or is dropped. After SECONDS it is killed.
 * With -t, each rank writes a byte to FIFO and keeps it open. When all have, COMMAND gets SIGTERM, and the
 * time runs from then until it has returned and the last rank is gone.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pid_t command;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static void give_up(int number)
{
    (void)number;
    kill(-command, SIGKILL);
    _exit(write(1, "failed\n", 7) < 0);
}

static void await_ranks(int fifo, long ranks)
{
    for (char byte; ranks > 0 && read(fifo, &byte, 1) == 1;)
        ranks--;
}

int main(int argc, char **argv)
{
    bool ending = argc > 4 && strcmp(argv[1], "-t") == 0;
    char **words = argv + (ending ? 4 : 1);
    if (argc < 3)
        return 2;
    const char *output = getenv("STOPWATCH_OUTPUT");
    int out = open(output ? output : "/dev/null", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    int writer = ending ? open(argv[3], O_RDWR | O_CLOEXEC) : -1;
    int fifo = ending ? open(argv[3], O_RDONLY | O_CLOEXEC) : -1;
    signal(SIGALRM, give_up);
    alarm((unsigned)strtoul(words[0], NULL, 10));
    double began = now();
    command = fork();
    if (command == 0) {
        setpgid(0, 0);
        dup2(out, 1);
        execvp(words[1], words + 1);
        _exit(127);
    }
    if (ending) {
        await_ranks(fifo, strtol(argv[2], NULL, 10));
        close(writer);
        /* Until the launch has settled, which is not what is measured. */
        nanosleep(&(struct timespec){0, 200000000}, NULL);
        began = now();
        kill(command, SIGTERM);
        await_ranks(fifo, 1);
    }
    int status;
    if (waitpid(command, &status, 0) < 0 || (status && !ending))
        puts("failed");
    else
        printf("%.3f\n", now() - began);
    return 0;
}
