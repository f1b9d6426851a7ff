#include "front/main.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "base/signals.h"
#include "common/event_file.h"
#include "common/job_sockets.h"
#include "common/orphans.h"
#include "coordinator/main.h"
#include "files/head.h"
#include "front/agent_lost.h"
#include "front/labels.h"
#include "front/prepare.h"
#include "front/queue.h"
#include "front/show.h"
#include "front/startup.h"
#include "front/stdin.h"
#include "front/writers.h"
#include "plan/place.h"

enum { DOUBLE_SIGNAL = 20, LAST_SILENCE = 3000, CLOSING_TIME = 4000 };

static struct {
    struct attempt attempt;
    struct link link;
    int listener;
    bool signals_taken, listed;
    pid_t agent; /* 0 once it is reaped */
    bool draining, told, over;
    uint64_t silence; /* for which the agent was killed, or 0 */
    struct outcome outcome;
    int status, signal; /* the front's own reason for ending the job */
    uint64_t signalled_at;
    struct timer output_deadline, closing_deadline, review, pulse;
} front = {.listener = -1};

static void review(void *context)
{
    if (front.draining && show_is_done()) {
        front.draining = false;
        link_post(&front.link, MSG_FRONT_DRAINED, 0, 0, NULL);
    }
    bool last = front.outcome.next == NEXT_NONE;
    if (!front.over || (last && !(show_is_done() && writers_close() && show_is_done())))
        return;
    if (last && orphans_still_dying())
        timer_start(&front.review, DYING_STEP, review, context);
    else
        loop_stop();
}

static void review_soon(void)
{
    if (front.over || front.draining)
        timer_start(&front.review, 0, review, NULL);
}

static void stop_waiting(void *context)
{
    (void)context;
    writers_stop_waiting();
}

/*
 * After a signal, a blocked reader is waited for a little less than --grace, so that the job as a whole keeps
 * to that.
 */
static void start_output_deadline(void)
{
    if (!timer_running(&front.output_deadline))
        timer_start(&front.output_deadline, (uint64_t)front.attempt.job.settings.grace * 9 / 10, stop_waiting,
                    NULL);
}

static void send_signal(int number)
{
    struct buffer body = {0};
    put_string(&body, signal_name(number));
    link_post(&front.link, MSG_SIGNAL, 0, 0, &body);
}

/* A SIGSTOP to the front's process group also stops the children that have not yet called setsid. */
static void wake_children(void)
{
    if (front.agent > 0)
        kill(front.agent, SIGCONT);
    writers_wake();
}

/* The ranks get `number`. The front then dies by `own` or, with none, exits with 125. */
static void end_job(int number, int own)
{
    if (!front.status) {
        front.status = own ? 128 + own : STATUS_LOST;
        front.signal = own;
        front.signalled_at = loop_now();
    }
    struct buffer body = {0};
    put_string(&body, signal_name(number));
    put_u8(&body, own && own != SIGPIPE);
    link_post(&front.link, MSG_FRONT_END, 0, (uint32_t)front.status, &body);
    wake_children();
    start_output_deadline();
    queue_stop();
}

static void end_queued(int number)
{
    end_job(SIGTERM, number);
}

static void output_failed(int error)
{
    end_job(SIGTERM, error == EPIPE ? SIGPIPE : 0);
}

static void hear(void *context, struct frame *frame)
{
    (void)context;
    switch (frame->type) {
    case MSG_BEAT:
        agent_lost_expect(frame->tag);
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
        front.outcome = wire_outcome((struct wire){.in = &frame->body}, front.outcome, front.attempt.plan);
        break;
    case MSG_FRONT_LOG:
        put_raw(&front.attempt.unsent_events, frame->body.data, frame->body.size);
        break;
    case MSG_FRONT_LEDGER:
        put_raw(&front.attempt.ledger, frame->body.data, frame->body.size);
        break;
    default:
        show_frame(frame);
    }
}

/* The agent's end is handled at SIGCHLD, which brings its status. */
static void hear_end(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
}

static void time_out_closing(void *context)
{
    front.status = front.status ? front.status : STATUS_TIMEOUT;
    stop_waiting(context);
}

static void end_attempt(void)
{
    struct attempt *attempt = &front.attempt;
    front.over = true;
    link_close(&front.link);
    stdin_stop();
    labels_show_progress("");
    review_soon();
    if (front.outcome.next != NEXT_NONE)
        return;
    /* The head's agent is gone, so the rest of --timeout is kept here while the files are closed. */
    if (attempt->plan->timeout && front.told)
        timer_start(&front.closing_deadline, GREATER(front.outcome.time_left, CLOSING_TIME), time_out_closing,
                    NULL);
    stdin_close();
    file_close(&front.listener);
    char *problem = job_sockets_remove();
    if (problem)
        labels_show_message("%s", problem);
    free(problem);
    event_file_open(attempt->events, attempt->job.id, &attempt->unsent_events);
    if (!front.told)
        event_file_write_end(front.outcome.status);
    event_file_close();
}

/*
 * The head's agent holds the job's deadlines, so one that is frozen or hangs is killed, like any silent
 * node.
 */
static void check_pulse(void *context)
{
    const struct job *job = &front.attempt.job;
    /* After a stop of the front, this timer may come before the heartbeats that wait. */
    stream_read(&front.link.lanes[LANE_ORDERS]);
    uint64_t silence = link_silence(&front.link), limit = job->settings.node_timeout;
    if (front.status)
        limit = LESSER(limit, (uint64_t)job->settings.grace + LAST_SILENCE);
    if (silence < limit) {
        timer_start(&front.pulse, job_beat(job), check_pulse, context);
        return;
    }
    front.silence = silence;
    kill(front.agent, SIGKILL);
}

static void agent_exited(int status)
{
    front.agent = 0;
    timer_stop(&front.pulse);
    while (stream_read(&front.link.lanes[LANE_ORDERS]))
        continue;
    if (front.told) {
        end_attempt();
        return;
    }
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    if (front.silence)
        labels_show_message("lost this host, %s: its agent was silent for %.1f s; see whether it is frozen "
                            "or swapping, or raise --node-timeout",
                            host, (double)front.silence / 1000);
    else if (WIFSIGNALED(status))
        labels_show_message("lost this host, %s: its agent was killed by SIG%s", host,
                            signal_name(WTERMSIG(status)));
    else
        labels_show_message("lost this host, %s: its agent failed with status %d", host, WEXITSTATUS(status));
    if (front.attempt.job.settings.fetch && front.attempt.job.staged)
        labels_show_message(
            "results that were not fetched stay on the nodes; mpilite --recover DIR brings them home");
    front.outcome = (struct outcome){.status = front.status ? front.status : STATUS_LOST};
    agent_lost_start(&front.link.lanes[LANE_ORDERS], end_attempt);
}

static void suspend(bool wanted)
{
    struct buffer body = {0};
    put_u8(&body, wanted);
    link_post(&front.link, MSG_FRONT_STOPPED, 0, 0, &body);
    if (!wanted) {
        wake_children();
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
        for (pid_t pid; (pid = agent_lost_reap(&status)) > 0;)
            if (pid == front.agent)
                agent_exited(status);
        break;
    case SIGINT:
        /* A second Ctrl-C skips the grace. `timeout` sends one signal twice, to the pid and to its group. */
        if (front.status && (by_kernel || loop_now() - front.signalled_at >= DOUBLE_SIGNAL)) {
            end_job(SIGKILL, number);
            writers_stop_waiting();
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
        if (front.status)
            break;
        suspend(true);
        break;
    case SIGCONT:
        suspend(false);
        break;
    case SIGWINCH:
        stdin_refresh();
        break;
    default:
        send_signal(number);
    }
}

/* Places the ranks, under --queue once the job has its slots. False after a message. */
static bool place_ranks(void)
{
    struct attempt *attempt = &front.attempt;
    front.draining = front.told = front.over = false;
    for (attempt->status = front.status; queue_is_due(attempt); attempt->status = front.status)
        queue_wait(attempt, end_queued);
    /* A job that has been ended keeps its last placement, as its agent only writes the event log. */
    return attempt->status || prepare_attempt(attempt);
}

static void start_attempt(void)
{
    int ends[2] = {-1, -1};
    show_begin_attempt();
    /* What was sent while the job waited in the queue had nobody to hear it. */
    buffer_free(&front.link.lanes[LANE_ORDERS].out);
    front.link = (struct link){0};
    front.agent = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (front.agent == 0) {
        close(ends[0]);
        writers_disown();
        coordinator_main(&front.attempt, ends[1]);
    }
    file_close(&ends[1]);
    if (front.agent < 0) {
        labels_show_message("cannot start a process: %s", strerror(errno));
        front.outcome = (struct outcome){.status = STATUS_LOST};
        end_attempt();
        return;
    }
    buffer_free(&front.attempt.unsent_events);
    buffer_free(&front.attempt.ledger);
    link_open(&front.link, ends[0], ends[0], hear, hear_end, NULL);
    agent_lost_prepare(&front.attempt.job, front.agent);
    check_pulse(NULL);
    stdin_start(&front.link);
}

static bool prepare_next_attempt(void)
{
    struct attempt *attempt = &front.attempt;
    attempt_advance(attempt, &front.outcome);
    /* A launch that was only tried has not shown its map yet if that waited for the nodes. */
    attempt->plan->show_map &= front.outcome.next != NEXT_RESTART;
    return front.outcome.next != NEXT_NONE && place_ranks();
}

static bool report_pid(const char *target)
{
    WAITING_FOR(target);
    bool standard = text_equal(target, "-") || text_equal(target, "+");
    int fd = standard ? 1 + (*target == '+') : file_create(target, O_WRONLY | O_TRUNC | O_CLOEXEC, 0666);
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

/*
 * Returns the status of a dry run. In a real one, each node says for itself what is wrong with its
 * bindings.
 */
static int show_placement(int fd)
{
    struct buffer text = {0};
    struct strings problems = {0};
    bool possible = place_show(front.attempt.plan, front.attempt.hosts, &text, &problems);
    bool written = (!possible && fd == 1) || file_write(fd, text.data, text.size);
    for (uint32_t i = 0; fd == 1 && i < problems.count; i++)
        complain("%s", problems.items[i]);
    strings_free(&problems);
    buffer_free(&text);
    return !possible ? STATUS_USAGE : written ? 0 : STATUS_LOST;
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

static void take_signals(void)
{
    if (!front.signals_taken)
        loop_signals(startup_take_signals(), handle_signal);
    front.signals_taken = true;
}

void front_options_known(const struct plan *plan)
{
    startup_set_options(plan);
    if (plan->command != COMMAND_RUN || plan->dry_run || front.listed)
        return;
    /* Neither a signal nor a lack of descriptors for the loop may end the front once its socket exists. */
    take_signals();
    front.listener = startup_list_job();
    front.listed = true;
}

/* All of start-up that can fail. Returns the exit status, or -1 if the job is to run. */
static int start_up(struct plan *plan)
{
    struct attempt *attempt = &front.attempt;
    bool run = plan->command == COMMAND_RUN;
    if (!prepare_job(attempt, plan) || !prepare_attempt(attempt))
        return attempt->status ? attempt->status : STATUS_USAGE;
    if (run && plan->dry_run)
        return show_placement(1);
    /* A placement that is not yet final is shown by the head's agent. */
    if (run && plan->show_map && !plan->queue && place_is_final(plan, attempt->hosts)) {
        show_placement(2);
        plan->show_map = false;
    }
    take_signals();
    attempt->control = run ? front.listener : -1;
    if (run && front.listener < 0 && plan->settings.verbose)
        complain("no directory for job records is usable, so --jobs will not show this job");
    if (run && plan->name && !job_sockets_claim_name(plan->name) && !plan->settings.quiet)
        complain("warning: another job of yours is named '%s', so commands must name this one by its id, %s",
                 plan->name, attempt->job.id);
    if (plan->fetch_given && !files_try_folders(attempt))
        return STATUS_USAGE;
    /* Whoever sees the pid file must find the event log emptied already. */
    if (!show_prepare(attempt, &front.link, &(struct show_hooks){review_soon, output_failed}) ||
        (plan->report_pid && !report_pid(plan->report_pid)))
        return STATUS_USAGE;
    if (plan->keep_warm)
        keep_warm(plan);
    proc_adopt_orphans();
    if (!writers_start(attempt))
        return STATUS_LOST;
    if (run && plan->queue && !queue_enter(attempt))
        return STATUS_LOST;
    stdin_prepare(&plan->settings);
    return -1;
}

int front_main(struct plan *plan)
{
    int status = start_up(plan);
    if (status >= 0) {
        startup_cancel();
        return status;
    }
    front.attempt.time_left = startup_finish();
    if (plan->queue && plan->command == COMMAND_RUN && !place_ranks())
        return STATUS_USAGE;
    start_attempt();
    for (loop_run(); prepare_next_attempt(); loop_run())
        start_attempt();
    return final_status();
}
