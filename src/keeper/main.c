#include "keeper/main.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "base/proc.h"
#include "base/signals.h"
#include "base/spawn.h"
#include "base/table.h"
#include "common/scratch.h"
#include "keeper/exec.h"
#include "transport.h"

enum {
    SETTLE = 200, /* after a normal end, for what still flushes a rank's output: `exec > >(tee log)` */
    REVIEW = 10,
    STOP_TIMEOUT = 1000,
};

struct kept_rank {
    uint32_t proc;
    pid_t pid;
    bool alive;
    bool was_exiting; /* when the job was told to end */
    int lifeline[2];
};

static struct {
    enum stage { RUNNING, SETTLING, GRACE, KILLING, SWEPT } stage;
    const struct job *job;
    uint32_t node;
    pid_t agent;
    struct link link;
    int fd_socket;
    bool alone; /* the agent is dead or frozen */
    uint64_t silence;

    struct kept_rank *ranks;
    size_t rank_count, alive;
    struct table by_pid;
    struct processes handling; /* those that did not ignore the signal that ends the job */

    bool suspended;
    uint32_t *acks; /* owed once every process has stopped */
    size_t ack_count;
    uint64_t suspended_at;
    struct timer deadline, review, stopping, releasing, watchdog;
} keeper;

static void note(enum note level, char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    link_post(&keeper.link, MSG_NOTE, 0, level, &body);
    free(text);
}

static void report_exit(uint32_t proc, const struct rank_exit *exit)
{
    struct buffer body = {0};
    put_rank_exit(&body, exit);
    link_post(&keeper.link, MSG_EXIT, 0, proc, &body);
}

/* While we have a child in a group, its number cannot have been reused. */
static bool holds_group(const struct kept_rank *rank)
{
    siginfo_t info;
    return rank->alive || (rank->lifeline[0] >= 0 &&
                           waitid(P_PGID, (id_t)rank->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0);
}

static int compare_pids(const void *a, const void *b)
{
    return *(const pid_t *)a - *(const pid_t *)b;
}

/*
 * Sends the signal once to each process group of the job. `timeout`, gdb and daemons have groups of their
 * own.
 */
static void signal_groups(const struct processes *all, int number)
{
    pid_t *groups = mem_new(keeper.rank_count + all->count, sizeof *groups), self = getpid();
    size_t count = 0;
    for (size_t i = 0; i < keeper.rank_count; i++)
        if (holds_group(&keeper.ranks[i]))
            groups[count++] = keeper.ranks[i].pid;
    for (size_t i = 0; i < all->count; i++)
        if (all->items[i].group == self)
            proc_signal(&all->items[i], number);
        else if (all->items[i].group > 1)
            groups[count++] = all->items[i].group;
    qsort(groups, count, sizeof *groups, compare_pids);
    for (size_t i = 0; i < count; i++)
        if (!i || groups[i] != groups[i - 1])
            kill(-groups[i], number);
    free(groups);
}

/*
 * Returns how many processes were not stopped before the signal. A zombie child counts, because it may have
 * left a child that was not seen.
 */
static size_t signal_job(int number)
{
    struct processes all = proc_descendants(getpid());
    signal_groups(&all, number);
    size_t awake = 0;
    for (size_t i = 0; i < all.count; i++)
        awake += strchr(all.items[i].parent == getpid() ? "RSZ" : "RS", all.items[i].state) != NULL;
    free(all.items);
    return awake;
}

static void signal_ranks(uint32_t first, uint32_t count, int number)
{
    for (size_t i = 0; i < keeper.rank_count; i++)
        if (keeper.ranks[i].proc - first < count && keeper.ranks[i].alive)
            kill(-keeper.ranks[i].pid, number);
}

static void send_acks(void)
{
    timer_stop(&keeper.stopping);
    while (keeper.ack_count)
        link_post(&keeper.link, MSG_ACK, 0, keeper.acks[--keeper.ack_count], NULL);
}

/* Repeats until a pass finds every process stopped, because one may have left its group meanwhile. */
static void stop_all(void *context)
{
    if (signal_job(SIGSTOP) && loop_now() - keeper.suspended_at < STOP_TIMEOUT)
        timer_start(&keeper.stopping, REVIEW / 2, stop_all, context);
    else
        send_acks();
}

static void suspend(bool wanted, uint32_t tag)
{
    if (tag)
        *APPEND(keeper.acks, keeper.ack_count) = tag;
    keeper.suspended = wanted && keeper.stage == RUNNING;
    keeper.suspended_at = loop_now();
    if (keeper.suspended) {
        stop_all(NULL);
    } else {
        signal_job(SIGCONT);
        send_acks();
    }
}

static void leave(void)
{
    scratch_remove(keeper.job, keeper.node);
    if (keeper.silence >= keeper.job->settings.node_timeout && getppid() == keeper.agent)
        kill(keeper.agent, SIGKILL);
    _exit(0);
}

static void finish(void)
{
    keeper.stage = SWEPT;
    timer_stop(&keeper.deadline);
    timer_stop(&keeper.review);
    send_acks();
    link_post(&keeper.link, MSG_KEEPER_SWEPT, 0, 0, NULL);
    /* The agent may still list leftover files, so the scratch directory stays until the agent hangs up. */
    if (keeper.alone)
        leave();
}

static struct kept_rank *rank_with(pid_t pid)
{
    uint32_t index = table_get_index(&keeper.by_pid, reader_of(&pid, sizeof pid));
    return index == NO_INDEX ? NULL : &keeper.ranks[index];
}

static void release_if_empty(struct kept_rank *rank)
{
    if (!rank->alive && rank->lifeline[0] >= 0 && kill(-rank->pid, 0) < 0)
        lifeline_release(rank->lifeline);
}

/* A group may outlast its rank, and a job that keeps spawning would run out of descriptors. */
static void release_empty_groups(void *context)
{
    (void)context;
    for (size_t i = 0; i < keeper.rank_count; i++)
        release_if_empty(&keeper.ranks[i]);
}

/* Returns whether any child is left. */
static bool reap(void)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
        struct kept_rank *rank = rank_with(pid);
        if (!rank) {
            timer_start(&keeper.releasing, 0, release_empty_groups, NULL);
            continue;
        }
        table_remove(&keeper.by_pid, reader_of(&pid, sizeof pid));
        rank->alive = false;
        keeper.alive--;
        release_if_empty(rank);
        struct rank_exit exit = {EXIT_CODE, WEXITSTATUS(status), .text = ""};
        if (WIFSIGNALED(status))
            exit = (struct rank_exit){EXIT_SIGNAL, WTERMSIG(status), .text = signal_name(WTERMSIG(status))};
        exit.told = keeper.stage >= GRACE && !rank->was_exiting;
        report_exit(rank->proc, &exit);
    }
    return pid == 0;
}

static void give_up(void *context)
{
    (void)context;
    struct processes left = proc_descendants(getpid());
    for (size_t i = 0; i < left.count; i++)
        if (left.items[i].state != 'Z')
            note(NOTE_ERROR,
                 text_format("process %d (%s) outlived SIGKILL and is %s; it is stuck in the kernel or "
                             "belongs to another user",
                             left.items[i].pid, left.items[i].name, proc_state_name(left.items[i].state)));
    free(left.items);
    finish();
}

static void review(void *context);

static void kill_all(void *context)
{
    if (keeper.stage >= KILLING)
        return;
    keeper.stage = KILLING;
    scratch_note_segments();
    timer_start(&keeper.deadline, KILL_TIMEOUT, give_up, NULL);
    review(context);
}

/* A wrapper may die before the handler of the program that it started has finished. */
static bool anyone_still_handles(void)
{
    struct processes *list = &keeper.handling;
    while (!keeper.alive && list->count && !proc_alive(&list->items[list->count - 1]))
        list->count--;
    return keeper.alive || list->count;
}

static void review(void *context)
{
    bool children = reap();
    if (keeper.stage == RUNNING || keeper.stage == SWEPT)
        return;
    if (children && keeper.stage == KILLING)
        signal_job(SIGKILL);
    if (!children || (keeper.stage == KILLING && !keeper.alive && !proc_available()))
        finish();
    else if (keeper.stage == GRACE && !anyone_still_handles())
        kill_all(context);
    else
        timer_start(&keeper.review, REVIEW, review, context);
}

static void end_with(int number)
{
    if (number == SIGKILL)
        kill_all(NULL);
    if (keeper.stage >= GRACE)
        return;
    keeper.stage = GRACE;
    keeper.suspended = false;
    send_acks();
    scratch_note_segments();
    struct processes all = proc_descendants(getpid());
    signal_groups(&all, number);
    signal_groups(&all, SIGCONT);
    for (size_t i = 0; i < all.count; i++) {
        struct kept_rank *rank = rank_with(all.items[i].pid);
        if (rank)
            rank->was_exiting = all.items[i].exiting;
        if (number > 31 || !(all.items[i].ignored >> (number - 1) & 1))
            *APPEND(keeper.handling.items, keeper.handling.count) = all.items[i];
    }
    free(all.items);
    timer_start(&keeper.deadline, keeper.job->settings.grace, kill_all, NULL);
    review(NULL);
}

static void terminate(void *context)
{
    (void)context;
    end_with(SIGTERM);
}

static void end_normally(void)
{
    if (keeper.stage != RUNNING)
        return;
    if (keeper.job->settings.keep_orphans) {
        if (keeper.suspended)
            signal_job(SIGCONT);
        for (size_t i = 0; i < keeper.rank_count; i++)
            lifeline_release(keeper.ranks[i].lifeline);
        finish();
        return;
    }
    keeper.stage = SETTLING;
    timer_start(&keeper.deadline, SETTLE, terminate, NULL);
    review(NULL);
}

static void start_rank(uint32_t proc, struct reader *body)
{
    struct launch launch = get_launch(body);
    struct kept_rank rank = {.proc = proc, .pid = -1, .alive = true};
    struct rank_exit failure = {EXIT_UNSTARTED, STATUS_LOST, .text = "the job is ending"};
    if (!net_receive_fds(keeper.fd_socket, launch.fds, launch.fd_count))
        failure.text = "too many open files: see ulimit -Hn";
    else if (keeper.stage == RUNNING)
        rank.pid = exec_rank(&launch, rank.lifeline, &failure);
    for (size_t i = 0; i < launch.fd_count; i++)
        file_close(&launch.fds[i]);
    strings_free(&launch.env);
    if (rank.pid < 0) {
        report_exit(proc, &failure);
        return;
    }
    table_set_index(&keeper.by_pid, reader_of(&rank.pid, sizeof rank.pid), (uint32_t)keeper.rank_count);
    *APPEND(keeper.ranks, keeper.rank_count) = rank;
    keeper.alive++;
    if (keeper.suspended) {
        kill(-rank.pid, SIGSTOP);
        keeper.suspended_at = loop_now();
        timer_start(&keeper.stopping, REVIEW, stop_all, NULL);
    }
    struct buffer pid = {0};
    put_u32(&pid, (uint32_t)rank.pid);
    link_post(&keeper.link, MSG_STARTED, 0, proc, &pid);
}

static void lose_agent(void *context, enum lane lane, const char *why)
{
    (void)lane, (void)why;
    keeper.alone = true;
    link_close(&keeper.link);
    if (keeper.stage == SWEPT)
        leave();
    terminate(context);
}

/* A frozen agent would leave its ranks running for ever. Its parent gives up on it first. */
static void miss_beat(void *context)
{
    uint32_t step = 2 * job_beat(keeper.job);
    keeper.silence += step;
    if (keeper.silence < keeper.job->settings.node_timeout + step)
        timer_start(&keeper.watchdog, step, miss_beat, context);
    else
        lose_agent(context, LANE_ORDERS, NULL);
}

static void obey(void *context, struct frame *frame)
{
    struct reader *body = &frame->body;
    /*
     * The acknowledgement is queued first, to be ahead of MSG_KEEPER_SWEPT. MSG_SUSPEND is acknowledged when
     * all have stopped, and the tag of MSG_KEEPER_RANK is a proc.
     */
    if (frame->tag && frame->type != MSG_SUSPEND && frame->type != MSG_KEEPER_RANK)
        link_post(&keeper.link, MSG_ACK, 0, frame->tag, NULL);
    switch (frame->type) {
    case MSG_BEAT:
        keeper.silence = 0;
        timer_start(&keeper.watchdog, 2 * (uint64_t)job_beat(keeper.job), miss_beat, context);
        break;
    case MSG_KEEPER_PROGRAM: {
        char *warning = exec_choose(get_app(body));
        if (warning)
            note(NOTE_WARNING, warning);
        break;
    }
    case MSG_KEEPER_RANK:
        start_rank(frame->tag, body);
        break;
    case MSG_CANCEL: {
        uint32_t first = get_u32(body);
        signal_ranks(first, get_u32(body), SIGKILL);
        break;
    }
    case MSG_SUSPEND:
        suspend(get_u8(body), frame->tag);
        break;
    case MSG_SIGNAL:
        signal_ranks(0, UINT32_MAX, signal_number(get_string(body)));
        break;
    case MSG_END: {
        int number = signal_number(get_string(body));
        if (number)
            end_with(number);
        else
            end_normally();
        break;
    }
    default:
        break;
    }
}

/* Other signals are dropped: whoever means to end the job reaches the agent too. */
static void handle_signal(int number, bool by_kernel)
{
    (void)by_kernel;
    if (number == SIGCHLD)
        review(NULL);
}

/*
 * Closes the agent's descriptors, which are close-on-exec and numbered below those that it opened last.
 * Descriptors that the user passed to mpilite stay open for the ranks.
 */
static void close_inherited(int link, int parent_fd)
{
    for (int fd = 3; fd < GREATER(link, keeper.fd_socket) + 16; fd++)
        if (fd != link && fd != keeper.fd_socket && fd != parent_fd && fcntl(fd, F_GETFD) == FD_CLOEXEC)
            close(fd);
}

static void keep(int link, int parent_fd)
{
    /* In a session of its own, no process of the job can join a group outside it. */
    setsid();
    proc_rename("mpilite-keeper");
    loop_reset();
    close_inherited(link, parent_fd);
    exec_prepare(keeper.job);
    sigset_t all = signals_take_all();
    loop_signals(&all, handle_signal);
    link_open(&keeper.link, link, link, obey, lose_agent, NULL);
    if (!proc_adopt_orphans() || (keeper.job->settings.verbose && !proc_available()))
        note(NOTE_VERBOSE,
             text_copy("without /proc and a subreaper, daemons that ranks start may be missed"));
    loop_run();
}

bool keeper_start(struct keeper *started, const struct job *job, uint32_t node, int parent_fd)
{
    int links[2], fd_socket[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, links) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fd_socket) < 0)
        return false;
    keeper.agent = getpid();
    *started = (struct keeper){fork(), links[0], fd_socket[0]};
    if (started->pid == 0) {
        keeper.job = job;
        keeper.node = node;
        keeper.fd_socket = fd_socket[1];
        keep(links[1], parent_fd);
    }
    file_close(&links[1]);
    file_close(&fd_socket[1]);
    return started->pid > 0;
}
