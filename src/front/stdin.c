#include "front/stdin.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "front/labels.h"
#include "front/timed_io.h"

/* A shell gives a running job the terminal without any signal, so that has to be looked for. */
enum { PIECE = 64 << 10, LOOK_AGAIN = 200 };

static struct {
    struct link *link;
    bool begun, terminal, wants_raw, is_raw, ended;
    off_t origin;
    uint32_t credit;
    struct termios modes;
    struct watch watch;
    struct timer look;
} keyboard;

static bool in_background(void)
{
    pid_t foreground = keyboard.terminal ? tcgetpgrp(0) : -1;
    return foreground > 0 && foreground != getpgrp();
}

static void make_raw(void)
{
    if (!keyboard.wants_raw || (!keyboard.is_raw && tcgetattr(0, &keyboard.modes) < 0))
        return;
    struct termios raw = keyboard.modes;
    cfmakeraw(&raw);
    /* What reaches the terminal through `| tee` has nobody to add its carriage returns. */
    if (!isatty(1))
        raw.c_oflag = keyboard.modes.c_oflag;
    keyboard.is_raw = tcsetattr(0, TCSANOW, &raw) == 0;
}

static void readable(void *context, unsigned events);

static void update(void *context)
{
    bool wanted = keyboard.link && !keyboard.ended && keyboard.credit, away = wanted && in_background();
    if (away)
        timer_start(&keyboard.look, LOOK_AGAIN, update, context);
    else if (wanted && !keyboard.is_raw)
        make_raw();
    watch_set(&keyboard.watch, 0, wanted && !away ? WATCH_READ : 0, readable, NULL);
}

static void readable(void *context, unsigned events)
{
    (void)events;
    static char piece[PIECE];
    ssize_t got = guarded_read(0, piece, sizeof piece);
    /* A terminal that has hung up, and what nohup leaves, are an ordinary end. */
    int error = got < 0 ? errno : 0;
    if (error && error != EAGAIN && error != EBADF && !keyboard.terminal)
        display_message("cannot read stdin: %s", strerror(error));
    if (!error || (error != EAGAIN && !in_background())) {
        keyboard.ended = got <= 0;
        keyboard.credit--;
        link_send(keyboard.link, &(struct frame){MSG_STDIN, 0, 0, reader_of(piece, (size_t)GREATER(got, 0))});
    }
    update(context);
}

void keyboard_start(struct link *link, bool raw)
{
    if (keyboard.begun && keyboard.origin >= 0)
        lseek(0, keyboard.origin, SEEK_SET);
    keyboard.terminal = isatty(0);
    keyboard.origin = keyboard.terminal ? -1 : lseek(0, 0, SEEK_CUR);
    keyboard.begun = true;
    keyboard.link = link;
    keyboard.wants_raw = raw && keyboard.terminal;
    keyboard.ended = false;
    keyboard.credit = 0;
}

static void send_size(void)
{
    struct winsize size;
    struct buffer body = {0};
    if (!keyboard.link || !keyboard.wants_raw || ioctl(0, TIOCGWINSZ, &size) < 0)
        return;
    put_u16(&body, size.ws_row);
    put_u16(&body, size.ws_col);
    link_post(keyboard.link, MSG_WINDOW, 0, 0, &body);
}

void keyboard_credit(uint32_t pieces)
{
    if (!pieces)
        keyboard_stop();
    if (!keyboard.credit && !keyboard.is_raw)
        send_size();
    keyboard.credit += pieces;
    update(NULL);
}

void keyboard_refresh(void)
{
    /* After SIGSTOP the shell has put its own modes back. Ours are set in one step, or a key could slip by.
     */
    keyboard.is_raw = keyboard.is_raw && !in_background();
    if (keyboard.is_raw)
        make_raw();
    send_size();
    update(NULL);
}

void keyboard_release(void)
{
    watch_stop(&keyboard.watch);
    timer_stop(&keyboard.look);
    if (keyboard.is_raw && !in_background())
        tcsetattr(0, TCSANOW, &keyboard.modes);
    keyboard.is_raw = false;
}

void keyboard_stop(void)
{
    keyboard_release();
    keyboard.link = NULL;
}
