#include "front/main.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/signals.h"
#include "common/event_file.h"
#include "common/job_sockets.h"
#include "coordinator/main.h"
#include "front/agent_lost.h"
#include "front/labels.h"
#include "front/output_queue.h"
#include "front/prepare.h"
#include "front/stdin.h"
#include "plan/place.h"

enum { MOST_QUEUED = 256 << 10, DOUBLE_SIGNAL = 20 };

static struct {
    struct attempt attempt;
    struct link link;
    pid_t agent; /* 0 once it is reaped */
    bool draining, told, over;
    struct outcome outcome;
    int status, signal; /* the front's own reason for ending the job */
    uint64_t signalled_at;
    uint32_t owed; /* bytes of credit */
    struct timer output_deadline, review;
} front;

static void review(void *context)
{
    (void)context;
    if (front.draining && !output_queues_size()) {
        front.draining = false;
        link_post(&front.link, MSG_FRONT_DRAINED, 0, 0, NULL);
    }
    if (front.over && (front.outcome.next != NEXT_NONE || !output_queues_size()))
        loop_stop();
}

static void return_credit(void)
{
    if (front.owed > front.attempt.job.window / 4 && output_queues_size() < MOST_QUEUED) {
        link_post(&front.link, MSG_CREDIT, 0, front.owed, NULL);
        front.owed = 0;
    }
    if (front.over || front.draining)
        timer_start(&front.review, 0, review, NULL);
}

static void stop_waiting(void *context)
{
    (void)context;
    output_queues_stop_waiting();
}

/*
 * After a signal, a stalled reader is waited for a little less than --grace, so that the job as a whole keeps
 * to that.
 */
static void start_output_deadline(void)
{
    if (!timer_running(&front.output_deadline))
        timer_start(&front.output_deadline, (uint64_t)front.attempt.job.settings.grace * 9 / 10, stop_waiting,
                    NULL);
}

static void send_signal(enum message type, int tag, int number)
{
    struct buffer body = {0};
    put_string(&body, signal_name(number));
    link_post(&front.link, type, 0, (uint32_t)tag, &body);
}

/* A SIGSTOP to the front's process group also stops the head's agent, if that has not yet called setsid. */
static void wake_agent(void)
{
    if (front.agent > 0)
        kill(front.agent, SIGCONT);
}

/* The ranks get `number`. The front then dies by `own` or, with none, exits with 125. */
static void end_job(int number, int own)
{
    if (!front.status) {
        front.status = own ? 128 + own : STATUS_LOST;
        front.signal = own;
        front.signalled_at = loop_now();
    }
    send_signal(MSG_FRONT_END, front.status, number);
    wake_agent();
    start_output_deadline();
}

static void output_failed(const struct output_queue *queue, int error)
{
    /* A terminal that has hung up sends SIGHUP, which the user may have chosen to ignore. */
    if (queue->terminal && error == EIO)
        return;
    if (error != EPIPE && queue != output_queue_standard(1))
        labels_show_message("cannot write %s: %s", queue->name, strerror(error));
    end_job(SIGTERM, error == EPIPE ? SIGPIPE : 0);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    switch (frame->type) {
    case MSG_OUTPUT:
        labels_show_output(frame);
        front.owed += (uint32_t)frame->body.size;
        return_credit();
        break;
    case MSG_FRONT_RANK:
        if (!front.status && !labels_introduce(frame))
            end_job(SIGTERM, 0);
        break;
    case MSG_FRONT_SAY:
        labels_show_message("%s", get_string(&frame->body));
        break;
    case MSG_FRONT_PRINT:
        labels_show_progress("");
        output_queue_write(output_queue_standard(0), frame->body.data, frame->body.size);
        break;
    case MSG_FRONT_PROGRESS:
        labels_show_progress(get_string(&frame->body));
        break;
    case MSG_FRONT_WANT_STDIN:
        stdin_credit(frame->tag);
        break;
    case MSG_FRONT_HURRY:
        start_output_deadline();
        break;
    case MSG_FRONT_DRAIN:
        front.draining = true;
        stdin_stop();
        labels_show_progress("");
        review(NULL);
        break;
    case MSG_FRONT_OUTCOME:
        front.told = true;
        front.outcome = get_outcome(&frame->body, front.attempt.plan);
        break;
    default:
        break;
    }
}

/* The agent's end is handled at SIGCHLD, which brings its status. */
static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
}

static void end_attempt(void)
{
    front.over = true;
    link_close(&front.link);
    stdin_stop();
    labels_show_progress("");
    if (front.outcome.next == NEXT_NONE)
        job_sockets_withdraw(&front.attempt.control);
    timer_start(&front.review, 0, review, NULL);
}

static void finish_without_agent(void)
{
    event_file_open(front.attempt.events, front.attempt.job.id);
    event_file_write_end(front.outcome.status);
    end_attempt();
}

static void agent_exited(int status)
{
    pid_t agent = front.agent;
    front.agent = 0;
    while (stream_read(&front.link.lanes[LANE_ORDERS]))
        continue;
    if (front.told) {
        end_attempt();
        return;
    }
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (WIFSIGNALED(status))
        labels_show_message("lost this host, %s: its agent was killed by SIG%s", host,
                            signal_name(WTERMSIG(status)));
    else
        labels_show_message("lost this host, %s: its agent failed with status %d", host, WEXITSTATUS(status));
    front.outcome = (struct outcome){.status = front.status ? front.status : STATUS_LOST};
    agent_lost_start(&front.attempt.job, agent, &front.link.lanes[LANE_ORDERS], finish_without_agent);
}

static void suspend(bool wanted)
{
    struct buffer body = {0};
    put_u8(&body, wanted);
    link_post(&front.link, MSG_FRONT_STOPPED, 0, 0, &body);
    if (!wanted) {
        wake_agent();
        stdin_refresh();
        return;
    }
    stdin_release();
    stream_flush(&front.link.lanes[LANE_ORDERS]);
    /* SIGTSTP would do nothing in an orphaned group. A SIGCONT that has come meanwhile must not be undone. */
    sigset_t pending;
    if (sigpending(&pending) == 0 && !sigismember(&pending, SIGCONT))
        kill(getpid(), SIGSTOP);
}

static void handle_signal(int number, bool by_kernel)
{
    int status;
    switch (number) {
    case SIGCHLD:
        for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
            if (pid == front.agent)
                agent_exited(status);
        break;
    case SIGINT:
        /* A second Ctrl-C skips the grace. `timeout` sends one signal twice, to the pid and to its group. */
        if (front.status && (by_kernel || loop_now() - front.signalled_at >= DOUBLE_SIGNAL)) {
            end_job(SIGKILL, number);
            output_queues_stop_waiting();
            break;
        }
        /* fall through */
    case SIGTERM:
    case SIGHUP:
    case SIGQUIT:
        end_job(number, number);
        break;
    case SIGTSTP:
        /* A job that is ending cannot be suspended, and nobody would be left to wake us. */
        if (!front.status)
            suspend(true);
        break;
    case SIGCONT:
        suspend(false);
        break;
    case SIGWINCH:
        stdin_refresh();
        break;
    default:
        send_signal(MSG_SIGNAL, 0, number);
    }
}

static void never_called(int number)
{
    (void)number;
}

/*
 * Blocks the signals that the front handles, and returns them. Those that were ignored at the start, as under
 * nohup, stay ignored.
 */
static sigset_t take_signals(void)
{
    static const int handled[] = {SIGINT,  SIGTERM, SIGHUP,    SIGQUIT, SIGTSTP, SIGWINCH, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGVTALRM, SIGPROF, SIGXCPU, SIGPWR,   SIGIO};
    sigset_t signals;
    sigemptyset(&signals);
    for (size_t i = 0; i < COUNT(handled); i++)
        signal_add_unless_ignored(&signals, handled[i]);
    for (int number = FIRST_REALTIME; number <= SIGRTMAX; number++)
        signal_add_unless_ignored(&signals, number);
    /* Not SIG_DFL: at a program's first handler musl unblocks FIRST_REALTIME, so that must come now. */
    signal(SIGCHLD, never_called);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGCONT);
    signal(SIGTTIN, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signals;
}

static void start_attempt(void)
{
    int ends[2] = {-1, -1};
    front.draining = front.told = front.over = false;
    front.owed = 0;
    front.link = (struct link){0};
    front.agent = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (front.agent == 0) {
        close(ends[0]);
        coordinator_main(&front.attempt, ends[1]);
    }
    file_close(&ends[1]);
    if (front.agent < 0) {
        labels_show_message("cannot start a process: %s", strerror(errno));
        front.outcome = (struct outcome){.status = STATUS_LOST};
        finish_without_agent();
        return;
    }
    link_open(&front.link, ends[0], ends[0], hear, hear_end, NULL);
    stdin_start(&front.link, front.attempt.job.settings.tty);
}

static bool prepare_next_attempt(void)
{
    struct attempt *attempt = &front.attempt;
    attempt->job.attempt += front.outcome.next == NEXT_RESTART;
    attempt->time_left = front.outcome.time_left;
    attempt->suspended = front.outcome.suspended;
    attempt->status = front.status;
    return front.outcome.next != NEXT_NONE && prepare_attempt(attempt);
}

static bool report_pid(const char *target)
{
    bool standard = text_equal(target, "-") || text_equal(target, "+");
    int fd = standard ? 1 + (*target == '+') : open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    bool written = fd >= 0 && dprintf(fd, "%d\n", getpid()) > 0;
    if (!written)
        complain("--report-pid: cannot write %s: %s", target, strerror(errno));
    if (!standard)
        file_close(&fd);
    return written;
}

/* OpenSSH's own connection sharing, with its sockets beside the job records. */
static void keep_warm(const struct plan *plan)
{
    front.attempt.warm_directory = job_sockets_directory();
    if (!front.attempt.warm_directory && plan->settings.verbose)
        complain("--keep-warm: no private directory is usable, so connections are not kept");
}

static bool show_placement(int fd)
{
    struct buffer text = {0};
    place_show(front.attempt.plan, front.attempt.hosts, &text);
    bool written = file_write(fd, text.data, text.size);
    buffer_free(&text);
    return written;
}

/*
 * Dies by the signal that ended the job, so that a shell's loop stops too. Pid 1 cannot, and exits instead.
 */
static void die_by(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
    signal(number, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    kill(getpid(), number);
}

static int final_status(void)
{
    /* The first failure decides. The front's own counts if the job had none. */
    bool own = !front.outcome.status || front.outcome.status == front.status;
    int number = own ? front.signal : front.outcome.signal;
    if (number)
        die_by(number);
    return own ? front.status : front.outcome.status;
}

int front_main(struct plan *plan)
{
    bool run = plan->command == COMMAND_RUN;
    if (!prepare_job(&front.attempt, plan) || !prepare_attempt(&front.attempt))
        return STATUS_USAGE;
    if (run && plan->dry_run)
        return show_placement(1) ? 0 : STATUS_LOST;
    if (run && plan->show_map)
        show_placement(2);
    if (plan->events && (front.attempt.events = event_file_create(plan->events)) < 0)
        return STATUS_USAGE;
    /* The loop opens its descriptors before the control socket exists, because it exits if there are none. */
    sigset_t signals = take_signals();
    loop_signals(&signals, handle_signal);
    if (run)
        front.attempt.control = job_sockets_enter(front.attempt.job.id);
    if (run && front.attempt.control < 0 && plan->settings.verbose)
        complain("no directory for job records is usable, so --jobs will not show this job");
    if (plan->report_pid && !report_pid(plan->report_pid)) {
        job_sockets_withdraw(&front.attempt.control);
        return STATUS_USAGE;
    }
    if (plan->keep_warm)
        keep_warm(plan);
    proc_adopt_orphans();
    output_queues_start(return_credit, output_failed);
    labels_start(plan, front.attempt.began);
    start_attempt();
    for (loop_run(); prepare_next_attempt(); loop_run())
        start_attempt();
    return final_status();
}
