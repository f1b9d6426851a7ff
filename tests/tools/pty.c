/*
 * pty ORDERS ANSWERS SCREEN COMMAND...: runs COMMAND on a new terminal, whose output goes to the file SCREEN.
 * Orders come from a FIFO, each ended by a NUL, and each is answered "ok" or "no" on another:
 *   send KEYS    expect MILLISECONDS TEXT    resize ROWS COLUMNS    hangup
 *   finish       exits with COMMAND's status, once that has ended
 */
#include <fcntl.h>
#include <poll.h>
#include <pty.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static int terminal, screen;
static bool silent; /* nothing has the terminal open any more */
static char *shown;
static size_t shown_size, matched;

static _Noreturn void die(const char *what)
{
    perror(what);
    _exit(255);
}

static int must_open(const char *path, int flags)
{
    int fd = open(path, flags | O_CLOEXEC, 0644);
    if (fd < 0)
        die(path);
    return fd;
}

static long now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Takes in what the terminal shows within the time. Returns whether `other` can be read. */
static bool watch(int other, int milliseconds)
{
    enum { CHUNK = 65536 };
    struct pollfd fds[] = {{silent ? -1 : terminal, POLLIN, 0}, {other, POLLIN, 0}};
    if (poll(fds, 2, milliseconds) > 0 && fds[0].revents) {
        char *larger = realloc(shown, shown_size + CHUNK);
        if (!larger)
            die("realloc");
        shown = larger;
        ssize_t size = read(terminal, shown + shown_size, CHUNK);
        if (size <= 0)
            silent = true;
        else if (write(screen, shown + shown_size, (size_t)size) == size)
            shown_size += (size_t)size;
        else
            die("screen");
    }
    return fds[1].revents != 0;
}

static bool expect(long milliseconds, const char *text)
{
    for (long deadline = now_ms() + milliseconds;;) {
        const char *found = shown ? memmem(shown + matched, shown_size - matched, text, strlen(text)) : NULL;
        if (found) {
            matched = (size_t)(found - shown) + strlen(text);
            return true;
        }
        long left = deadline - now_ms();
        if (left <= 0 || silent)
            return false;
        watch(-1, (int)left);
    }
}

static bool obey(const char *order)
{
    char *rest;
    if (strncmp(order, "send ", 5) == 0)
        return dprintf(terminal, "%s", order + 5) >= 0;
    if (strncmp(order, "expect ", 7) == 0) {
        long milliseconds = strtol(order + 7, &rest, 10);
        return *rest && expect(milliseconds, rest + 1);
    }
    if (strncmp(order, "resize ", 7) == 0) {
        struct winsize size = {.ws_row = (unsigned short)strtol(order + 7, &rest, 10)};
        size.ws_col = (unsigned short)strtol(rest, NULL, 10);
        return ioctl(terminal, TIOCSWINSZ, &size) == 0;
    }
    if (strcmp(order, "hangup") == 0) {
        silent = true;
        return close(terminal) == 0;
    }
    return false;
}

static int finish(pid_t command)
{
    int status = 0;
    while (waitpid(command, &status, WNOHANG) == 0)
        watch(-1, 10);
    for (size_t before = SIZE_MAX; before != shown_size;) {
        before = shown_size;
        watch(-1, 50);
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: pty ORDERS ANSWERS SCREEN COMMAND...\n", stderr);
        return 255;
    }
    int orders = must_open(argv[1], O_RDWR), answers = must_open(argv[2], O_RDWR);
    screen = must_open(argv[3], O_WRONLY | O_CREAT | O_TRUNC);
    pid_t command = forkpty(&terminal, NULL, NULL, &(struct winsize){.ws_row = 24, .ws_col = 80});
    if (command < 0)
        die("forkpty");
    if (command == 0) {
        execvp(argv[4], argv + 4);
        die(argv[4]);
    }

    char order[8192];
    for (size_t size = 0; size < sizeof order;) {
        if (!watch(orders, -1))
            continue;
        if (read(orders, &order[size], 1) != 1)
            die(argv[1]);
        if (order[size++])
            continue;
        bool last = strcmp(order, "finish") == 0;
        dprintf(answers, "%s\n", last || obey(order) ? "ok" : "no");
        if (last)
            return finish(command);
        size = 0;
    }
    fputs("pty: an order is too long\n", stderr);
    return 255;
}
