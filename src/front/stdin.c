#include "front/stdin.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/file.h"
#include "common/pace.h"
#include "front/labels.h"
#include "front/stdin_reader.h"
#include "front/timed_io.h"

/* A shell gives a running job the terminal without any signal, so that has to be looked for. */
enum { PIECE = 64 << 10, LOOK_AGAIN = 200 };

static struct {
    struct link *link;
    bool begun, helped, terminal, wants_raw, is_raw, wanted, ended;
    off_t origin;
    /* What has come from a pipe, for the next attempt, and how much of it this attempt has been sent. */
    bool keeping;
    struct buffer kept;
    size_t replayed;
    struct pace pace;
    struct termios modes;
    struct watch watch;
    struct timer look;
} input;

static bool in_background(void)
{
    pid_t foreground = input.terminal ? tcgetpgrp(0) : -1;
    return foreground > 0 && foreground != getpgrp();
}

static void make_raw(void)
{
    if (!input.wants_raw || (!input.is_raw && tcgetattr(0, &input.modes) < 0))
        return;
    struct termios raw = input.modes;
    cfmakeraw(&raw);
    /* What reaches the terminal through `| tee` has nobody to add its carriage returns. */
    if (!isatty(1))
        raw.c_oflag = input.modes.c_oflag;
    input.is_raw = tcsetattr(0, TCSANOW, &raw) == 0;
}

static void readable(void *context, unsigned events);

static void send_piece(struct reader piece)
{
    input.ended = !piece.size;
    pace_sent(&input.pace, piece.size, loop_now());
    link_send(input.link, &(struct frame){MSG_STDIN, 0, 0, piece});
}

static void send_kept(void)
{
    while (input.link && input.wanted && input.replayed < input.kept.size && pace_allows(&input.pace)) {
        struct reader piece =
            reader_of(input.kept.data + input.replayed, LESSER(input.kept.size - input.replayed, PIECE));
        if (input.replayed <= MOST_KEPT_STDIN && input.replayed + piece.size > MOST_KEPT_STDIN)
            link_post(input.link, MSG_FRONT_STDIN_UNKEPT, 0, 0, NULL);
        input.replayed += piece.size;
        send_piece(piece);
    }
    /*
     * The head's agent may be about to restart as it is told of the limit. So the bytes beyond that are kept
     * too, until it must have acknowledged some of them.
     */
    if (input.replayed > MOST_KEPT_STDIN + 2 * PACE_MOST && input.replayed == input.kept.size) {
        input.keeping = false;
        buffer_free(&input.kept);
    }
}

static void update(void *context)
{
    send_kept();
    bool wanted = input.link && input.wanted && !input.ended && pace_allows(&input.pace);
    bool away = wanted && in_background();
    if (input.helped) {
        if (wanted)
            stdin_reader_ask();
        return;
    }
    if (away)
        timer_start(&input.look, LOOK_AGAIN, update, context);
    else if (wanted && !input.is_raw)
        make_raw();
    watch_set(&input.watch, 0, wanted && !away ? WATCH_READ : 0, readable, NULL);
}

static void pass_on(struct reader piece, int error)
{
    if (!input.link)
        return;
    /* A terminal that has hung up, and what nohup leaves, are an ordinary end. */
    if (error && error != EAGAIN && error != EBADF && !input.terminal)
        labels_show_message("cannot read stdin: %s", strerror(error));
    if (input.keeping && piece.size)
        put_raw(&input.kept, piece.data, piece.size);
    else if (!error || (error != EAGAIN && !in_background()))
        send_piece(piece);
    update(NULL);
}

static void readable(void *context, unsigned events)
{
    (void)context, (void)events;
    char piece[PIECE];
    ssize_t got = timed_read(0, piece, sizeof piece);
    pass_on(reader_of(piece, (size_t)GREATER(got, 0)), got < 0 ? errno : 0);
}

void stdin_prepare(const struct settings *settings)
{
    static const char name[] = "the file of stdin";
    WAITING_FOR(name);
    input.terminal = isatty(0);
    input.wants_raw = settings->tty && input.terminal;
    input.helped = file_may_hang(0, name) && stdin_reader_start(pass_on);
    input.origin = input.terminal || input.helped ? -1 : lseek(0, 0, SEEK_CUR);
    input.keeping =
        settings->on_failure == FAILURE_RESTART && input.origin < 0 && !input.terminal && !input.helped;
}

void stdin_start(struct link *link)
{
    if (input.begun && input.origin >= 0)
        lseek(0, input.origin, SEEK_SET);
    if (input.begun && input.helped)
        stdin_reader_rewind();
    input.begun = true;
    input.link = link;
    input.ended = input.wanted = false;
    input.replayed = 0;
    pace_reset(&input.pace);
}

static void send_size(void)
{
    struct winsize size;
    struct buffer body = {0};
    if (!input.link || !input.wants_raw || ioctl(0, TIOCGWINSZ, &size) < 0)
        return;
    put_u16(&body, size.ws_row);
    put_u16(&body, size.ws_col);
    link_post(input.link, MSG_WINDOW, 0, 0, &body);
}

void stdin_credit(bool wanted)
{
    if (!wanted)
        stdin_stop();
    if (!input.wanted)
        send_size();
    input.wanted = wanted;
    pace_acknowledged(&input.pace, loop_now());
    update(NULL);
}

void stdin_refresh(void)
{
    /*
     * After SIGSTOP the shell has put its own modes back. Ours are set in one step, or a key could slip
     * by.
     */
    input.is_raw = input.is_raw && !in_background();
    if (input.is_raw)
        make_raw();
    send_size();
    update(NULL);
}

void stdin_release(void)
{
    watch_stop(&input.watch);
    timer_stop(&input.look);
    if (input.is_raw && !in_background())
        tcsetattr(0, TCSANOW, &input.modes);
    input.is_raw = false;
}

void stdin_stop(void)
{
    stdin_release();
    input.link = NULL;
}

void stdin_close(void)
{
    if (input.helped)
        stdin_reader_stop();
}
