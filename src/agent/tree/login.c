#include "agent/tree/login.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/tree/bootstrap.h"
#include "agent/tree/ssh_master.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "base/table.h"

enum {
    MOST_WORDS = 2048,
    MOST_LINES = 3,
    MOST_SKIPPED = 1 << 20,
    LONGEST_MARK = 256,
    PIECE = 64 << 10,
    MOST_RETRIES = 3,
    TURN = 1000, /* the longest that one retry holds up the next */
    WARM_TIMEOUT = 1500,
    RETIRE_TIMEOUT = 1000,
};

static struct table by_pid; /* the address of each login that has a shell */

/* Returns whether the event counts in the login's state. */
static bool move(struct login *login, enum login_event event)
{
    enum login_state state = login_next(login->state, event);
    if (state != LOGIN_STAYS)
        login->state = state;
    return state != LOGIN_STAYS;
}

static void keep_words(struct login *login, struct buffer *from, size_t size)
{
    if (size && agent_self()->job->settings.verbose)
        agent_note(NOTE_VERBOSE, "the remote shell to %s says: %.*s", login->host->name,
                   (int)(size - (from->data[size - 1] == '\n')), from->data);
    put_raw(&login->words, from->data, size);
    buffer_consume(from, size);
    buffer_consume(&login->words, login->words.size - LESSER(login->words.size, MOST_WORDS));
}

static void hear_errors(void *context)
{
    struct login *login = context;
    struct buffer *in = &login->errors.in;
    const char *last_word = memmem(in->data, in->size, KEEPER_LAST_WORD, strlen(KEEPER_LAST_WORD));
    if (last_word) {
        login->swept = true;
        keep_words(login, in, (size_t)(last_word - in->data));
        buffer_consume(in, strlen(KEEPER_LAST_WORD));
    }
    keep_words(login, in, in->size);
}

char *login_words(struct login *login)
{
    stream_read(&login->errors);
    keep_words(login, &login->stdio.in, login->stdio.in.size);
    for (size_t i = 0; i < login->words.size; i++)
        login->words.data[i] = login->words.data[i] ? login->words.data[i] : ' ';
    struct strings all = {0}, lines = {0};
    struct buffer last = {0};
    strings_split(&all, buffer_text(&login->words), "\r\n");
    /* OpenSSH 10 marks so its warning about post-quantum key exchange, which it gives for every older server.
     */
    for (uint32_t i = 0; i < all.count; i++)
        if (!text_starts(all.items[i], "** "))
            strings_add(&lines, all.items[i]);
    strings_free(&all);
    for (uint32_t i = lines.count - LESSER(lines.count, MOST_LINES); i < lines.count; i++)
        put_format(&last, "%s%s", last.size ? " / " : "", lines.items[i]);
    strings_free(&lines);
    return buffer_take(&last);
}

static void shell_ended(struct login *login, int status);

static void abandon_shell(void *context)
{
    shell_ended(context, 0);
}

/* The shell leads a process group, so a wrapper's children go too. A ControlPersist master has left it. */
static void kill_shell(void *context)
{
    struct login *login = context;
    /* A shell that runs as another user, through sudo, cannot be killed. It will see end of file. */
    if (login->pid && kill(-login->pid, SIGKILL) < 0 && errno == EPERM)
        abandon_shell(login);
    else if (login->pid && login_is_dismissed(login->state)) /* it may be stuck in the kernel */
        timer_start(&login->deadline, KILL_TIMEOUT, abandon_shell, login);
}

static void tell_exit(void *context)
{
    struct login *login = context;
    login->on_exit(login);
}

static void retire_master(void *context)
{
    const struct login *login = context;
    ssh_master_abandon(login->shell.shared);
}

static void master_retired(void *context, const struct task_end *end)
{
    (void)end;
    struct login *login = context;
    loop_free(login->retiring);
    login->retiring = NULL;
    /* The shell may have ended with its master, and the next try must live. */
    if (login->state == LOGIN_WARM || login_is_dismissed(login->state))
        kill_shell(login);
    if (login_is_dismissed(login->state) && !login->pid)
        timer_start(&login->deadline, 0, tell_exit, login);
}

/* Retires the master of --keep-warm, and then kills the shell. */
static void abandon_master(struct login *login)
{
    if (login->retiring)
        return;
    login->retiring = mem_new(1, sizeof *login->retiring);
    if (!task_start(login->retiring, &(struct task_plan){retire_master, .on_end = master_retired,
                                                         .context = login, .timeout = RETIRE_TIMEOUT}))
        master_retired(login, NULL);
}

/* The session of a node that is gone would keep the master alive, whatever --keep-warm says. */
static void end_shell(void *context)
{
    struct login *login = context;
    if (login_phase(login->state) != PHASE_RUNNING || !login->shell.shared ||
        ssh_master_clients(login->shell.shared) != 1) {
        kill_shell(login);
        return;
    }
    abandon_master(login);
}

void login_dismiss(struct login *login, uint64_t milliseconds)
{
    move(login, LOGIN_ON_DISMISSAL);
    login->start.wanted = false;
    stream_hang_up(&login->stdio);
    timer_stop(&login->next);
    milliseconds = GREATER(milliseconds, login_least_patience(login->state));
    timer_start(&login->deadline, login->pid ? milliseconds : 0, login->pid ? end_shell : tell_exit, login);
}

bool login_over(const struct login *login)
{
    return login_is_dismissed(login->state) && !login->pid && !login->retiring &&
           !timer_running(&login->deadline);
}

/* Takes the words. */
static void fail(struct login *login, enum loss_cause cause, char *words)
{
    move(login, cause == LOSS_LATE ? LOGIN_ON_TIMEOUT : LOGIN_ON_DISMISSAL);
    login_dismiss(login, 0);
    login->on_failed(login, (struct loss){.cause = cause,
                                          .phase = login_phase(login->state),
                                          .words = words,
                                          .detail = login->detail});
    free(words);
}

static void send_binary(void *context)
{
    struct login *login = context;
    if (login->state == LOGIN_SENDING && login->unsent.size && !login->stdio.broken)
        stream_write(&login->stdio, reader_of(NULL, 0),
                     get_raw(&login->unsent, LESSER(login->unsent.size, PIECE)));
}

static void offer_binary(void *context)
{
    struct login *login = context;
    const char *machine = login->machine;
    char *error;
    login->unsent = bootstrap_binary(agent_self()->job, machine, &error);
    if (login->unsent.bad) {
        login->detail = DETAIL_NO_BINARY;
        fail(login, LOSS_REFUSED, error);
        return;
    }
    if (!login->unsent.size) {
        timer_start(&login->next, 1 + (loop_now() - login->started_at) / 256, offer_binary, login);
        return;
    }
    agent_note(NOTE_VERBOSE, "sending mpilite for %s to %s", machine, login->host->name);
    char *size = text_format("%zu\n", login->unsent.size);
    move(login, LOGIN_ON_LOADED);
    stream_write(&login->stdio, reader_of(size, strlen(size)), reader_of(NULL, 0));
    free(size);
}

static void script_has_begun(struct login *login)
{
    timer_stop(&login->next);
    /* Killing the shell of a dismissed login now would leave the script running on the node. */
    if (login_is_dismissed(login->state))
        login_dismiss(login, 0);
}

static void greet(struct login *login)
{
    login->words.size = 0;
    timer_stop(&login->deadline);
    timer_stop(&login->next);
    login->on_greeted(login, stream_release(&login->stdio));
}

static void follow_mark(struct login *login, const char *mark)
{
    if (text_equal(mark, MARK_SHELL)) {
        if (move(login, LOGIN_ON_SHELL))
            script_has_begun(login);
    } else if (text_starts(mark, MARK_NEED) && move(login, LOGIN_ON_NEED)) {
        login->machine = text_copy(mark + strlen(MARK_NEED));
        offer_binary(login);
    } else if (text_equal(mark, MARK_READY) && move(login, LOGIN_ON_READY)) {
        send_binary(login);
    } else if (text_equal(mark, MARK_AGENT IDENTITY) && move(login, LOGIN_ON_GREETING)) {
        greet(login);
    } else if (text_equal(mark, MARK_NO_ROOM)) {
        login->detail = DETAIL_NO_ROOM;
    } else if (text_equal(mark, MARK_BAD_COPY)) {
        login->detail = DETAIL_BAD_COPY;
    } else if (login_is_trying(login->state)) {
        fail(login, LOSS_REFUSED, text_format("expected " IDENTITY ", but the answer was '%s'", mark));
    }
}

static void hear_stdout(void *context)
{
    struct login *login = context;
    struct buffer *in = &login->stdio.in;
    while (in->size) {
        /* This may move the bytes, so it comes before any pointer into them. */
        char *text = buffer_text(in);
        char *start = memchr(text, MARK[0], in->size),
             *end = memchr(text, '\n', LESSER(in->size, LONGEST_MARK));
        if (start == text && !end && in->size < LONGEST_MARK)
            return;
        if (end && text_starts(text, MARK)) {
            *end = '\0';
            buffer_consume(in, (size_t)(end + 1 - text));
            follow_mark(login, text + strlen(MARK));
            continue;
        }
        size_t size = start ? GREATER((size_t)(start - text), 1) : in->size;
        keep_words(login, in, size);
        if ((login->skipped += size) > MOST_SKIPPED && login_is_trying(login->state))
            fail(login, LOSS_REFUSED, text_copy("the login printed more than 1 MiB"));
    }
}

/* A kept connection to a node that lost power stays silent. The next try makes a new one. */
static void abandon_warm(void *context)
{
    struct login *login = context;
    agent_note(NOTE_VERBOSE, "the kept connection to %s does not answer; making a new one",
               login->host->name);
    stream_pause(&login->stdio, true);
    abandon_master(login);
}

static void take_process(void *context, pid_t pid, int stdio, int errors)
{
    struct login *login = context;
    login->pid = pid;
    login->killed = false;
    table_set(&by_pid, reader_of(&pid, sizeof pid), reader_of(&login, sizeof(struct login *)));
    login->started_at = loop_now();
    login->stdio = (struct stream){.on_input = hear_stdout, .on_drained = send_binary, .context = login};
    login->errors = (struct stream){.on_input = hear_errors, .context = login};
    bootstrap_script(agent_self()->job, login->node, &login->stdio.out);
    stream_open(&login->stdio, stdio, stdio);
    stream_open(&login->errors, errors, -1);
    stream_flush(&login->stdio);
}

static void take_command(void *context, struct shell_command command, int error)
{
    struct login *login = context;
    bool first = !login->shell.argv.count;
    shell_command_free(&login->shell);
    login->shell = command;
    if (login_is_dismissed(login->state))
        return;
    if (error) {
        login->detail = DETAIL_NO_SHELL;
        fail(login, LOSS_REFUSED,
             text_format("cannot run the remote shell '%s': %s", command.argv.items[0], strerror(error)));
        return;
    }
    if (command.shared && first && ssh_master_listens(command.shared) &&
        move(login, LOGIN_ON_KEPT_CONNECTION))
        timer_start(&login->next, WARM_TIMEOUT, abandon_warm, login);
    if (agent_self()->job->settings.verbose) {
        char *words = strings_join(&command.argv, " ");
        agent_note(NOTE_VERBOSE, "running %s", words);
        free(words);
    }
}

/* Retries go one at a time, or they would crowd each other out again. */
static bool take_turn(const struct login *login)
{
    static const struct login *holder;
    static uint64_t since;
    if (holder && (holder->pid || holder->start.wanted) && login_phase(holder->state) == PHASE_LOGIN &&
        loop_now() - since < TURN)
        return false;
    holder = login;
    since = loop_now();
    return true;
}

static void try_login(void *context)
{
    struct login *login = context;
    if (login->drops && !take_turn(login)) {
        timer_start(&login->next, TURN / 100, try_login, login);
        return;
    }
    move(login, LOGIN_ON_RETRY);
    login->words.size = 0;
    shell_start_queue(&login->start);
}

static void too_late(void *context)
{
    struct login *login = context;
    const char *path =
        login->machine ? bootstrap_stuck_on(login->machine) : shell_start_stuck_on(&login->start);
    if (!path) {
        fail(login, LOSS_LATE, login_words(login));
        return;
    }
    login->detail = login->machine ? DETAIL_NO_BINARY : DETAIL_NO_SHELL;
    fail(login, LOSS_REFUSED,
         hang_message(login->machine ? HANG_BINARY : HANG_REMOTE_SHELL,
                      (struct hang_facts){.path = path, .subject = agent_self()->host}));
}

void login_start(struct login *login, uint32_t milliseconds)
{
    login->state = LOGIN_CONNECTING;
    login->start = (struct shell_start){take_process, take_command, login, .host = login->host};
    timer_start(&login->deadline, milliseconds, too_late, login);
    shell_start_queue(&login->start);
}

/*
 * Servers count refused logins against the caller, so those are never retried. A refusal by a jump host also
 * looks like a dropped connection.
 */
static bool was_refused(const char *words)
{
    return strstr(words, "denied") || strstr(words, "failed") || strstr(words, "failures") ||
           strstr(words, "resolve") || strstr(words, "connect to host");
}

/* sshd drops logins beyond MaxStartups. Of that, newer clients say only that the connection closed. */
static bool was_dropped(const char *words)
{
    bool bare = (text_starts(words, "Connection closed by") || text_starts(words, "Connection reset by")) &&
                !strstr(words, " / ");
    bool by_dbclient =
        strstr(words, "exited: Remote closed the connection") || strstr(words, "exited: Error reading");
    return bare || by_dbclient || (strstr(words, "_exchange_identification") && !was_refused(words));
}

static void judge_early_exit(struct login *login, int status)
{
    char *words = login_words(login);
    bool early = login_phase(login->state) == PHASE_LOGIN;
    timer_stop(&login->next);
    login->detail = early && !status ? DETAIL_NO_STDIN : early ? DETAIL_NONE : login->detail;
    if (login->state == LOGIN_WARM && !strstr(words, "denied")) {
        timer_start(&login->next, 0, try_login, login);
        free(words);
    } else if (early && !login->drops && strstr(words, "command-line and remote command")) {
        shell_command_cancel_remote_command();
        login->drops++;
        timer_start(&login->next, 0, try_login, login);
        free(words);
    } else if (early && login->drops < MOST_RETRIES && was_dropped(words)) {
        /* About 0.2, 0.8 and 3 s: the logins that crowded it out may be slow. */
        char random[3];
        random_hex(random, 2);
        timer_start(&login->next, (128 + strtoul(random, NULL, 16) / 2) << 2 * login->drops++, try_login,
                    login);
        free(words);
    } else if (*words) {
        fail(login, LOSS_REFUSED, words);
    } else {
        free(words);
        const char *name = text_base_name(login->shell.argv.items[0]);
        fail(login, LOSS_REFUSED,
             WIFEXITED(status)
                 ? text_format("%s exited with status %d and no message", name, WEXITSTATUS(status))
                 : text_format("%s was killed by SIG%s", name, signal_name(WTERMSIG(status))));
    }
}

static void shell_ended(struct login *login, int status)
{
    table_remove(&by_pid, reader_of(&login->pid, sizeof login->pid));
    login->pid = 0;
    login->killed = WIFSIGNALED(status);
    while (login_is_trying(login->state) && stream_read(&login->stdio))
        continue;
    /* Never wait for the end of stderr: a ControlPersist master may hold it. */
    stream_read(&login->errors);
    if (login_is_trying(login->state))
        judge_early_exit(login, status);
    else
        timer_start(&login->deadline, 0, tell_exit, login);
    stream_close(&login->stdio);
    stream_close(&login->errors);
}

void login_reaped(pid_t pid, int status)
{
    shell_start_settle();
    struct reader found = table_get(&by_pid, reader_of(&pid, sizeof pid));
    struct login *login;
    if (found.bad)
        return;
    memcpy(&login, found.data, sizeof(struct login *));
    shell_ended(login, status);
}
