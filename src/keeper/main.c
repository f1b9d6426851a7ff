#include "keeper/main.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/net.h"
#include "base/proc.h"
#include "base/signals.h"
#include "common/orphans.h"
#include "common/scratch.h"
#include "files/node.h"
#include "keeper/crowding.h"
#include "keeper/exec.h"
#include "keeper/filters.h"
#include "keeper/groups.h"
#include "keeper/memory.h"
#include "keeper/mpi_variables.h"
#include "keeper/segments.h"
#include "transport.h"

enum {
    FILTER_LOOK = 50,
    FILTER_NOTICE = 10000, /* after so long, the user is told what the job waits for */
    REVIEW = 10,
    STOP_TIMEOUT = 1000,
};

static struct {
    enum stage { RUNNING, SETTLING, GRACE, KILLING, SWEPT } stage;
    const struct job *job;
    uint32_t node;
    pid_t agent;
    struct link link;
    int fd_socket, parent_fd;
    bool idle;
    bool alone; /* the agent is dead or frozen */
    uint64_t silence;
    uint64_t last_beat; /* by boot_clock; the keeper's birth counts as one */

    struct processes handling; /* those that did not ignore the signal that ends the job */

    bool suspended;
    uint32_t *acks; /* owed once every process has stopped */
    size_t ack_count;
    uint64_t suspended_at, settling_since, killed_at;
    bool told_of_filter;
    uint64_t began, last_sigbus; /* by wall_clock */
    struct timer deadline, review, stopping, releasing, watchdog;
} keeper;

/* Frees the text. With none, it sends nothing. */
static void report_text(enum message type, uint32_t tag, char *text)
{
    if (!text)
        return;
    struct buffer body = {0};
    put_string(&body, text);
    link_post(&keeper.link, type, 0, tag, &body);
    free(text);
}

static void note(enum note level, char *text)
{
    report_text(MSG_NOTE, level, text);
}

/* It goes out at once, because the next call may hang. */
static void report_scratch(enum scratch_use use, const char *path)
{
    report_text(MSG_KEEPER_SCRATCH, use, text_copy(path));
    stream_flush(&keeper.link.lanes[LANE_ORDERS]);
}

static void report_exit(uint32_t proc, const struct rank_exit *exit)
{
    struct buffer body = {0};
    put_rank_exit(&body, exit);
    link_post(&keeper.link, MSG_EXIT, 0, proc, &body);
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
    if (groups_signal_job(SIGSTOP) && loop_now() - keeper.suspended_at < STOP_TIMEOUT)
        timer_start(&keeper.stopping, REVIEW / 2, stop_all, context);
    else
        send_acks();
}

static void review_crowding(void)
{
    crowding_review(keeper.suspended ? 0 : (uint32_t)groups_live_ranks());
}

static void suspend(bool wanted, uint32_t tag)
{
    if (tag)
        *APPEND(keeper.acks, keeper.ack_count) = tag;
    keeper.suspended = wanted && keeper.stage == RUNNING;
    keeper.suspended_at = loop_now();
    review_crowding();
    if (keeper.suspended) {
        stop_all(NULL);
    } else {
        groups_signal_job(SIGCONT);
        send_acks();
    }
}

/* If the warnings cannot be sent, the status makes the agent try again, and find them itself. */
static void remove_files(void)
{
    stage_end();
    if (keeper.last_sigbus)
        segments_note_unfilled(keeper.began, keeper.last_sigbus);
    struct strings problems = scratch_remove_now();
    for (uint32_t i = 0; i < problems.count; i++)
        note(NOTE_WARNING, text_copy(problems.items[i]));
    struct stream *stream = &keeper.link.lanes[LANE_ORDERS];
    stream_flush(stream);
    _exit(stream->out.size ? STATUS_LOST : 0);
}

static void say_last_word(const struct strings *problems)
{
    (void)problems;
    /* The head's agent has the user's stderr, and no parent that would read this. */
    if (keeper.node != HEAD)
        file_write(STDERR_FILENO, KEEPER_LAST_WORD, strlen(KEEPER_LAST_WORD));
    _exit(0);
}

static void leave(void)
{
    stage_stop();
    fetch_give_up();
    scratch_remove(keeper.job, keeper.node, say_last_word);
}

static void finish(void)
{
    keeper.stage = SWEPT;
    timer_stop(&keeper.deadline);
    timer_stop(&keeper.review);
    send_acks();
    link_post(&keeper.link, MSG_KEEPER_SWEPT, 0, 0, NULL);
    /* The agent may still list leftover files, so the scratch directory stays until it answers. */
    if (keeper.alone)
        leave();
}

static void release_empty_groups(void *context)
{
    (void)context;
    groups_release_empty();
}

static uint64_t milliseconds_of(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_usec / 1000;
}

/* Returns whether any child is left. */
static bool reap(void)
{
    int status;
    pid_t pid;
    struct rusage used;
    while ((pid = wait4(-1, &status, WNOHANG | __WALL, &used)) > 0) {
        struct kept_rank *rank = groups_find(pid);
        if (!rank) {
            timer_start(&keeper.releasing, 0, release_empty_groups, NULL);
            continue;
        }
        struct rank_exit exit = {EXIT_CODE, WEXITSTATUS(status), .text = ""};
        if (WIFSIGNALED(status))
            exit = (struct rank_exit){EXIT_SIGNAL, WTERMSIG(status), .text = signal_name(WTERMSIG(status))};
        /* A wrapper script passes the signal on as a status. */
        if (exit.code == (exit.kind == EXIT_SIGNAL ? SIGBUS : 128 + SIGBUS)) {
            keeper.last_sigbus = wall_clock();
            exit.shm_size = segments_size_if_full((uint64_t)used.ru_maxrss * 1024 * groups_live_ranks());
        }
        exit.told = keeper.stage >= GRACE && !rank->was_exiting;
        exit.dumped_core = WIFSIGNALED(status) && WCOREDUMP(status);
        exit.usage = (struct usage){loop_now() - rank->started_at,
                                    milliseconds_of(used.ru_utime) + milliseconds_of(used.ru_stime),
                                    (uint64_t)used.ru_maxrss * 1024};
        /* A wrapper script that the job's end kills has not waited for its program, which the kernel then
         * leaves out. */
        if (exit.kind == EXIT_SIGNAL && exit.code != SIGKILL) {
            exit.usage.cpu += rank->others_cpu;
            exit.usage.peak = GREATER(exit.usage.peak, rank->others_memory);
        }
        if (!exit.told && exit.code == (exit.kind == EXIT_SIGNAL ? SIGKILL : 128 + SIGKILL))
            memory_explain(&exit);
        report_exit(rank->proc, &exit);
        groups_rank_reaped(rank);
        if (!groups_live_ranks())
            review_crowding();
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
    keeper.killed_at = loop_now();
    segments_note_mapped();
    timer_start(&keeper.deadline, KILL_TIMEOUT, give_up, NULL);
    review(context);
}

/* A wrapper may die before the handler of the program that it started has finished. */
static bool anyone_still_handles(void)
{
    struct processes *list = &keeper.handling;
    while (!groups_live_ranks() && list->count && !proc_alive(&list->items[list->count - 1]))
        list->count--;
    return groups_live_ranks() || list->count;
}

static void review(void *context)
{
    bool children = reap();
    if (keeper.stage == RUNNING || keeper.stage == SWEPT)
        return;
    if (children && keeper.stage == KILLING)
        groups_kill_job(loop_now() - keeper.killed_at < NESTED_TIMEOUT);
    if (!children || (keeper.stage == KILLING && !groups_live_ranks() && !proc_available()))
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
    segments_note_mapped();
    struct processes all = proc_descendants(getpid());
    groups_signal(&all, number);
    groups_signal(&all, SIGCONT);
    for (size_t i = 0; i < all.count; i++) {
        struct kept_rank *rank = groups_find(all.items[i].pid);
        if (rank)
            rank->was_exiting = all.items[i].exiting;
        if (!rank && (rank = groups_find(all.items[i].group))) {
            rank->others_cpu += all.items[i].cpu;
            rank->others_memory = GREATER(rank->others_memory, all.items[i].memory);
        }
        if (number > 31 || !(all.items[i].ignored >> (number - 1) & 1))
            *APPEND(keeper.handling.items, keeper.handling.count) = all.items[i];
    }
    free(all.items);
    timer_start(&keeper.deadline, keeper.job->settings.grace, kill_all, NULL);
    review(NULL);
}

/* What the ranks have left gets FILTERS_SETTLE to end by itself, and a filter as long as it works. */
static void settle(void *context)
{
    uint64_t waited = loop_now() - keeper.settling_since;
    const struct process *filter = filters_find_busy(keeper.job->settings.grace);
    if (!filter && waited >= FILTERS_SETTLE) {
        end_with(SIGTERM);
        return;
    }
    if (filter && waited >= FILTER_NOTICE && !keeper.told_of_filter) {
        keeper.told_of_filter = true;
        note(NOTE_WARNING,
             text_format("the ranks have ended, and %s is still working on their output", filter->name));
    }
    link_post(&keeper.link, MSG_KEEPER_SETTLING, 0, 0, NULL);
    timer_start(&keeper.deadline, FILTER_LOOK, settle, context);
}

static void end_normally(void)
{
    if (keeper.stage != RUNNING)
        return;
    if (keeper.job->settings.keep_orphans) {
        if (keeper.suspended)
            groups_signal_job(SIGCONT);
        groups_release_all();
        finish();
        return;
    }
    keeper.stage = SETTLING;
    keeper.settling_since = loop_now();
    timer_start(&keeper.deadline, FILTER_LOOK, settle, NULL);
    review(NULL);
}

static void start_rank(uint32_t proc, struct reader *body)
{
    struct launch launch = get_launch(body);
    struct kept_rank rank = {.proc = proc, .pid = -1, .started_at = loop_now(), .alive = true};
    struct rank_exit failure = {EXIT_UNSTARTED, STATUS_LOST, .text = "the job is ending"};
    if (!net_receive_fds(keeper.fd_socket, launch.fds, launch.fd_count))
        failure.text = "too many open files: see ulimit -Hn";
    else if (keeper.stage == RUNNING && !share_enter())
        failure.text = "cannot enter the view of --share";
    else if (keeper.stage == RUNNING)
        rank.pid = exec_rank(&launch, rank.lifeline, &failure);
    share_leave();
    if (rank.pid >= 0)
        filters_note_stdin(launch.fds[FD_STDIN]);
    for (size_t i = 0; i < launch.fd_count; i++)
        file_close(&launch.fds[i]);
    environment_free(&launch.env);
    if (rank.pid < 0) {
        report_exit(proc, &failure);
        return;
    }
    groups_add(&rank);
    if (keeper.suspended) {
        kill(-rank.pid, SIGSTOP);
        keeper.suspended_at = loop_now();
        timer_start(&keeper.stopping, REVIEW, stop_all, NULL);
    }
    struct buffer pid = {0};
    put_u32(&pid, (uint32_t)rank.pid);
    link_post(&keeper.link, MSG_STARTED, 0, proc, &pid);
    /* The agent times each start, and the next one may be slow. */
    stream_flush(&keeper.link.lanes[LANE_ORDERS]);
}

/* Whether the job may have restarted elsewhere. Then no rank may run again, not even a handler for TERM. */
static bool lease_is_over(void)
{
    const struct settings *settings = &keeper.job->settings;
    return settings->on_failure == FAILURE_RESTART &&
           (keeper.suspended || boot_clock() - keeper.last_beat >= job_lease(keeper.job));
}

static void lose_agent(void *context, enum lane lane, const char *why)
{
    (void)context, (void)lane, (void)why;
    keeper.alone = true;
    link_close(&keeper.link);
    timer_stop(&keeper.watchdog);
    if (keeper.stage == SWEPT)
        leave();
    else
        end_with(lease_is_over() ? SIGKILL : SIGTERM);
}

/*
 * A frozen agent would leave its ranks running for ever, and keep its children from ending theirs. It is
 * killed once its parent must have given it up, or as soon as the link to that parent is closed.
 */
static void miss_beat(void *context)
{
    uint32_t beat = job_beat(keeper.job);
    keeper.silence += keeper.silence ? beat : 2 * beat;
    bool closed = keeper.node != HEAD && poll(&(struct pollfd){keeper.parent_fd, POLLRDHUP, 0}, 1, 0) > 0;
    if (!closed && keeper.silence < job_lease(keeper.job)) {
        timer_start(&keeper.watchdog, beat, miss_beat, context);
        return;
    }
    if (getppid() == keeper.agent)
        kill(keeper.agent, SIGKILL);
    lose_agent(context, LANE_ORDERS, NULL);
}

static void await_beat(void)
{
    keeper.silence = 0;
    timer_start(&keeper.watchdog, 2 * (uint64_t)job_beat(keeper.job), miss_beat, NULL);
}

/* Returns whether the node has a directory for staged files. */
static bool open_staging(bool needed)
{
    if (stage_has_begun())
        return true;
    char *warning;
    const char *place = stage_lasting_place(keeper.job, &warning);
    note(NOTE_WARNING, warning);
    const char *scratch = scratch_make(keeper.job, keeper.node, SCRATCH_STAGE, place, report_scratch);
    if (*scratch || needed)
        stage_open(keeper.job, keeper.node, &keeper.link, scratch);
    return *scratch;
}

/* Anywhere else, such as in the home, ranks would read and write other files of the same names. */
static void replace_missing_directory(struct app *app)
{
    if (app->directory_given || *app->directory != '/' || file_chdir(app->directory) == 0)
        return;
    const char *why = strerror(errno);
    bool has_room = open_staging(false);
    note(NOTE_WARNING, text_format("cannot enter %s: %s; running in %s instead", app->directory, why,
                                   has_room ? "an empty directory" : "/"));
    free(app->directory);
    app->directory = text_copy(has_room ? "" : "/");
}

static void enter_view(void)
{
    if (!share_enter())
        report_text(MSG_KEEPER_FAULT, 0,
                    text_format("cannot enter the view of --share: %s", strerror(errno)));
}

static void give_fuse(enum share_mount mount, int fuse)
{
    net_send_fds(keeper.fd_socket, &fuse, 1);
    link_post(&keeper.link, MSG_KEEPER_FUSE, 0, mount, NULL);
    stream_flush(&keeper.link.lanes[LANE_ORDERS]);
}

/* A fault goes ahead of the acknowledgement, so that no rank starts on any node. */
static void mount_view(uint32_t tag)
{
    if (keeper.node != HEAD && keeper.stage == RUNNING)
        report_text(MSG_KEEPER_FAULT, 0,
                    share_mount(&keeper.job->exports, scratch_path(keeper.job, keeper.node), give_fuse));
    link_post(&keeper.link, MSG_ACK, 0, tag, NULL);
}

static void choose_program(struct reader *body)
{
    const struct job *job = keeper.job;
    struct app app = get_app(body);
    memory_watch();
    enter_view();
    launch_expand_home(&app.directory);
    replace_missing_directory(&app);
    report_text(MSG_KEEPER_FAULT, 0, job->settings.ship ? shipped_prepare(&app.ship) : NULL);
    /* A caller may tell those that it spawns the paths of its files, as mpi4py.futures does. */
    if (!scratch_add_alias(app.callers_stage))
        report_text(MSG_KEEPER_FAULT, 0, text_format("another user has made %s", app.callers_stage));
    report_text(MSG_KEEPER_FAULT, 0, fetch_prepare());
    stage_resolve(&app.directory);
    if (app.program_is_staged)
        stage_resolve(&app.argv.items[0]);
    exec_choose(app, get_environment(body));
    note(NOTE_WARNING, keeper.node == HEAD ? NULL : exec_compare_with_head());
    share_set_variables(&job->exports, exec_environment());
    struct cpu_claim claim = get_cpu_claim(body);
    bool takes_shares = mpi_variables_add(job, keeper.node, &claim, note);
    bool terminal = job->settings.pty == PTY_AUTO ? job->rows : job->settings.pty == PTY_ALWAYS;
    struct node_paths paths = stage_paths();
    share_leave();
    struct buffer answer = {0};
    wire_node_paths((struct wire){.out = &answer}, &paths);
    put_u8(&answer, takes_shares);
    node_paths_free(&paths);
    link_post(&keeper.link, MSG_KEEPER_READY, 0, terminal, &answer);
}

static void make_directory(const struct frame *frame)
{
    struct reader body = frame->body;
    const char *path = get_string(&body);
    file_mkdir(path, 0700);
    link_send(&keeper.link, frame);
}

static void obey(void *context, struct frame *frame)
{
    (void)context;
    struct reader *body = &frame->body;
    /*
     * The acknowledgement is queued first, to be ahead of MSG_KEEPER_SWEPT. MSG_SUSPEND is acknowledged when
     * all have stopped and MSG_STAGE and MSG_MOUNT when they are done, and the tag of MSG_KEEPER_RANK is a
     * proc.
     */
    if (frame->tag && frame->type != MSG_SUSPEND && frame->type != MSG_STAGE && frame->type != MSG_MOUNT &&
        frame->type != MSG_KEEPER_RANK)
        link_post(&keeper.link, MSG_ACK, 0, frame->tag, NULL);
    switch (frame->type) {
    case MSG_BEAT:
        link_beat(&keeper.link);
        keeper.last_beat = get_u64(body);
        await_beat();
        if (keeper.stage == RUNNING && groups_live_ranks()) {
            scratch_restore();
            memory_watch();
            review_crowding();
        }
        break;
    case MSG_STAGE:
        if (keeper.stage == RUNNING) {
            open_staging(true);
            stage_receive(frame);
        }
        break;
    case MSG_MOUNT:
        mount_view(frame->tag);
        break;
    case MSG_KEEPER_DIRECTORY:
        make_directory(frame);
        break;
    case MSG_KEEPER_LEFTOVER:
        scratch_add_leftover(get_string(body));
        break;
    case MSG_KEEPER_FINISH:
        fetch_start(remove_files);
        break;
    case MSG_FETCH_REPLY:
        fetch_hear_reply(*body);
        break;
    case MSG_KEEPER_PROGRAM:
        choose_program(body);
        break;
    case MSG_KEEPER_RANK:
        start_rank(frame->tag, body);
        break;
    case MSG_CANCEL: {
        uint32_t first = get_u32(body);
        groups_signal_ranks(first, get_u32(body), SIGKILL);
        break;
    }
    case MSG_SUSPEND:
        suspend(get_u8(body), frame->tag);
        break;
    case MSG_SIGNAL:
        groups_signal_ranks(0, UINT32_MAX, signal_number(get_string(body)));
        break;
    case MSG_END: {
        int number = get_end_order(*body).signal;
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
static void close_inherited(int link)
{
    for (int fd = 3; fd < GREATER(link, keeper.fd_socket) + 16; fd++)
        if (fd != link && fd != keeper.fd_socket && fd != keeper.parent_fd &&
            fcntl(fd, F_GETFD) == FD_CLOEXEC)
            close(fd);
}

static void keep(int link, void *context)
{
    (void)context;
    proc_rename("mpilite-keeper");
    close_inherited(link);
    exec_prepare(keeper.job);
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    loop_signals(&blocked, handle_signal);
    link_open(&keeper.link, link, link, obey, lose_agent, NULL);
    fetch_open(keeper.job, &keeper.link);
    await_beat();
    if (!proc_adopt_orphans() || (keeper.job->settings.verbose && !proc_available()))
        note(NOTE_VERBOSE,
             text_copy("without /proc and a subreaper, daemons that ranks start may be missed"));
    if (keeper.idle)
        scratch_moved(SCRATCH_LIBRARY, "");
    else if (!*scratch_make(keeper.job, keeper.node, SCRATCH_LIBRARY, NULL, report_scratch))
        note(NOTE_VERBOSE,
             text_copy("no directory for temporary files is writable; MPI's own may be left behind"));
    loop_run();
}

bool keeper_start(struct keeper *started, const struct job *job, uint32_t node, int parent_fd, bool idle)
{
    int fd_socket[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, fd_socket) < 0)
        return false;
    keeper.agent = getpid();
    keeper.began = wall_clock();
    keeper.last_beat = boot_clock();
    keeper.job = job;
    keeper.node = node;
    keeper.idle = idle;
    keeper.parent_fd = parent_fd;
    keeper.fd_socket = fd_socket[1];
    started->fd_socket = fd_socket[0];
    /* It has a session of its own, so no process of the job can join a group outside it. */
    bool forked = helper_start(&started->helper, keep, NULL,
                               &(struct helper_options){.keep_all = true, .outlives_parent = true});
    file_close(&fd_socket[1]);
    return forked;
}
