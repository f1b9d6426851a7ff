#include "agent/ranks/start.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/ranks/cpu_bind.h"
#include "agent/ranks/environment.h"
#include "agent/ranks/keeper_link.h"
#include "agent/ranks/last_words.h"
#include "agent/ranks/output.h"
#include "agent/ranks/pmi_sockets.h"
#include "agent/ranks/stdin.h"
#include "agent/tree/children.h"
#include "base/file.h"
#include "common/scratch.h"

/* Enough to keep the keeper busy. Descriptors in flight count against the user's limit on open files. */
enum { MOST_STARTING = 8, FILES_PER_RANK = 4, FILES_PER_CHILD = 3, FILES_BESIDE = 32 };

static struct {
    size_t starting, live;
    uint32_t next;  /* the procs below this are no longer queued */
    uint32_t procs; /* in all the worlds so far */
    bool closed;
    /* The app that the keeper was given last, the scratch directory in its variables, and the keeper's
     * answer. */
    const struct app *chosen;
    char *scratch;
    bool choosing, terminal;
    struct timer start_more, deadline;
} ranks;

static void start_more(void *context);

static void too_slow(void *context)
{
    (void)context;
    const char *path = keeper_link_stuck_on();
    agent_fault(PHASE_RANKS,
                "still starting ranks after %g s; is %s on a file system that hangs? "
                "Otherwise raise --start-timeout",
                agent_self()->job->settings.start_timeout / 1000.0,
                path ? path : "the program or its directory");
}

/* --start-timeout is for each step, so a node may take as long as it needs for many ranks. */
static void made_progress(void)
{
    if (!ranks.closed)
        timer_start(&ranks.deadline, agent_self()->job->settings.start_timeout, too_slow, NULL);
    timer_start(&ranks.start_more, 0, start_more, NULL);
}

static void set_state(struct rank *rank, int state)
{
    if (rank->state == RANK_STARTING) {
        ranks.starting--;
        made_progress();
    }
    ranks.starting += state == RANK_STARTING;
    ranks.live -= state == RANK_GONE;
    rank->state = state;
}

void ranks_started(uint32_t proc, pid_t pid)
{
    struct rank *rank = ranks_find(proc);
    rank->pid = pid;
    set_state(rank, RANK_RUNNING);
    struct buffer body = {0};
    put_u32(&body, (uint32_t)pid);
    agent_report(MSG_STARTED, proc, &body);
}

void ranks_ended(uint32_t proc, struct rank_exit exit)
{
    struct rank *rank = ranks_find(proc);
    /*
     * The rank's last PMI requests come first: in some libraries MPI_Abort returns, and the rank then exits
     * with 0.
     */
    bool unfinished = pmi_sockets_drain(rank);
    if (unfinished && exit.kind == EXIT_CODE && !exit.code)
        exit.kind = EXIT_UNFINISHED;
    if (exit.kind != EXIT_CODE || exit.code)
        output_flush_rank(rank);
    else if (rank->world->index && !exit.told && !service_began(pmi_sockets_service(), proc))
        agent_note(NOTE_WARNING,
                   "spawned %s exited without calling MPI_Init, so its parent may wait for ever",
                   rank->world->apps[rank->app].argv.items[0]);
    exit.misses_file = last_words_miss_a_file(&rank->last_words);
    buffer_free(&rank->last_words);
    rank_stdin_close(proc);
    set_state(rank, RANK_GONE);
    struct buffer body = {0};
    put_rank_exit(&body, &exit);
    agent_report(MSG_EXIT, proc, &body);
    pmi_sockets_gone(proc);
}

static void refuse(const struct rank *rank, const char *why)
{
    ranks_ended(rank->proc, (struct rank_exit){EXIT_UNSTARTED, STATUS_LOST, .text = why});
}

static bool open_descriptors(struct rank *rank, struct launch *launch)
{
    const struct job *job = agent_self()->job;
    bool reader = job_reads_stdin(job, rank->proc);
    launch->terminal = reader && job->settings.tty;
    launch->fd_count = reader ? FD_COUNT : FD_STDIN;
    int *fds = launch->fds;
    if ((fds[FD_PMI] = pmi_sockets_connect(rank)) < 0)
        return false;
    if (launch->terminal)
        return rank_stdin_open_terminal(rank, fds);
    if ((fds[FD_STDOUT] = output_open(rank, 0, ranks.terminal)) < 0)
        return false;
    fds[FD_STDERR] = job->one_stream ? dup(fds[FD_STDOUT]) : output_open(rank, 1, false);
    return fds[FD_STDERR] >= 0 && (!reader || (fds[FD_STDIN] = rank_stdin_open(rank->proc)) >= 0);
}

static void start(struct rank *rank)
{
    struct launch launch = {.fds = {-1, -1, -1, -1}};
    environment_for_rank(rank, &launch);
    if (open_descriptors(rank, &launch) && keeper_link_launch(rank->proc, &launch)) {
        set_state(rank, RANK_STARTING);
    } else {
        char *why = text_format("cannot connect its input and output: %s", strerror(errno));
        refuse(rank, why);
        free(why);
    }
    for (int i = 0; i < FD_COUNT; i++)
        file_close(&launch.fds[i]);
    environment_free(&launch.env);
}

static const char *scratch_directory(void)
{
    return scratch_path(agent_self()->job, agent_self()->node);
}

static void keeper_is_ready(struct app_facts facts)
{
    ranks.choosing = false;
    ranks.terminal = facts.terminal;
    const struct rank *first = ranks_from(ranks.next);
    if (first && ranks.chosen == &first->world->apps[first->app])
        cpu_bind_settle(first, facts.takes_shares);
    if (first && !first->proc && keeper_link_paths()->staged.count) {
        struct buffer directory = {0};
        put_string(&directory, keeper_link_paths()->staged.items[0]);
        agent_report(MSG_STAGED, 0, &directory);
    }
    /* The first app is sent without waiting to hear whether the scratch directory is in its usual place. */
    if (!text_equal(ranks.scratch, scratch_directory()))
        ranks.chosen = NULL;
    made_progress();
    start_more(NULL);
}

static void choose(const struct rank *rank)
{
    struct environment env = environment_for_app(rank);
    struct cpu_claim claim = cpu_bind_claim(rank, (uint32_t)ranks.live);
    keeper_link_choose(&rank->world->apps[rank->app], &env, &claim, keeper_is_ready);
    environment_free(&env);
    free(ranks.scratch);
    ranks.scratch = text_copy(scratch_directory());
    ranks.chosen = &rank->world->apps[rank->app];
    ranks.choosing = true;
}

/* Frees what only the start of ranks needs. The service and spawns go on using the rest. */
static void trim_world(struct world *world)
{
    for (struct app *app = world->apps; app < world->apps + world->app_count; app++) {
        struct app kept = {.count = app->count,
                           .directory = text_copy(app->directory),
                           .program_is_staged = app->program_is_staged};
        strings_add(&kept.argv, app->argv.items[0]);
        app_free(app);
        *app = kept;
    }
    strings_free(&world->preput);
}

static void start_more(void *context)
{
    (void)context;
    for (struct rank *rank; !ranks.closed && !ranks.choosing && ranks.starting < MOST_STARTING &&
                            (rank = ranks_from(ranks.next));) {
        if (rank->state == RANK_QUEUED && ranks.chosen != &rank->world->apps[rank->app]) {
            choose(rank);
            break;
        }
        ranks.next = rank->proc + 1;
        if (rank->state == RANK_QUEUED)
            start(rank);
        if (rank->local + 1 == rank->local_size)
            trim_world(rank->world);
    }
    if (!ranks.starting && !ranks.choosing)
        timer_stop(&ranks.deadline);
}

/* Says for each number below `count` whether a live rank has it as `on_node`. Handed over. */
static bool *numbers_in_use(size_t count)
{
    bool *used = mem_new(count + 1, sizeof *used);
    for (size_t i = 0; i < ranks_count(); i++)
        if (ranks_at(i)->state != RANK_GONE && ranks_at(i)->on_node < count)
            used[ranks_at(i)->on_node] = true;
    return used;
}

static void add_own_ranks(struct world *world)
{
    uint32_t *numbers = number_nodes(world->nodes, world->size), self = agent_self()->node;
    struct rank rank = {.world = world};
    for (uint32_t r = 0; r < world->size; r++) {
        rank.local_size += world->nodes[r] == self;
        rank.nodes = GREATER(rank.nodes, numbers[r] + 1);
    }
    bool *used = numbers_in_use(ranks.live + rank.local_size);
    for (uint32_t r = 0, app_end = world->apps->count; r < world->size; r++) {
        while (r == app_end)
            app_end += world->apps[++rank.app].count;
        if (world->nodes[r] != self)
            continue;
        rank.proc = world->first + r;
        rank.node = numbers[r];
        while (used[rank.on_node])
            rank.on_node++;
        used[rank.on_node] = true;
        ranks.live++;
        ranks_add(&rank);
        rank.local++;
    }
    free(used);
    free(numbers);
}

static void refuse_if_too_many(size_t first)
{
    size_t needed = FILES_BESIDE + FILES_PER_CHILD * tree_children() + FILES_PER_RANK * ranks.live;
    for (size_t i = first; i < ranks_count(); i++)
        needed += job_reads_stdin(agent_self()->job, ranks_at(i)->proc);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0 || needed <= files.rlim_cur)
        return;
    char *why = text_format("%zu ranks need %zu open files, but the hard limit is %llu; raise ulimit -Hn",
                            ranks.live, needed, (unsigned long long)files.rlim_cur);
    for (size_t i = first; i < ranks_count(); i++)
        refuse(ranks_at(i), why);
    free(why);
}

/* A job that stays on the head can do without the network, which HYDRA_IFACE may name for all jobs. */
static bool lacks_network(const struct rank *rank)
{
    char *problem = environment_network_problem(agent_self()->job->settings.interface);
    bool fatal = problem && (agent_self()->node != HEAD || rank->nodes > 1);
    if (fatal)
        agent_fault(PHASE_RANKS, "%s", problem);
    else if (problem && !rank->world->index)
        agent_note(NOTE_WARNING, "%s", problem);
    free(problem);
    return fatal;
}

void ranks_add_world(struct frame *frame)
{
    struct world *world = mem_new(1, sizeof *world);
    *world = get_world(&frame->body);
    if (frame->body.bad || world->first != ranks.procs) {
        agent_fault(PHASE_RANKS, "the description of the job arrived damaged");
        world_free(world);
        free(world);
        return;
    }
    ranks.procs += world->size;
    if (!world->index)
        job_fit_readers(agent_self()->job, world->size);
    ranks_forget_finished(ranks.next);
    size_t first = ranks_count();
    add_own_ranks(world);
    pmi_sockets_add_world(world);
    if (ranks_count() == first) {
        trim_world(world);
        return;
    }
    if (lacks_network(ranks_at(first))) {
        ranks_cancel_all();
        return;
    }
    const char *unbindable = cpu_bind_world(first);
    for (size_t i = first; unbindable && i < ranks_count(); i++)
        ranks_ended(ranks_at(i)->proc, (struct rank_exit){EXIT_UNSTARTED, STATUS_USAGE, .text = unbindable});
    if (!unbindable)
        refuse_if_too_many(first);
    if (!timer_running(&ranks.deadline))
        made_progress();
    start_more(NULL);
}

void ranks_cancel(struct reader range)
{
    uint32_t first = get_u32(&range), count = get_u32(&range);
    for (struct rank *rank = ranks_from(first); rank && rank->proc - first < count;
         rank = ranks_from(rank->proc + 1))
        if (rank->state == RANK_QUEUED)
            refuse(rank, "its start was cancelled");
}

void ranks_cancel_all(void)
{
    ranks.closed = true;
    timer_stop(&ranks.deadline);
}
