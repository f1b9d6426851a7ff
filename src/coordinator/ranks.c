#include "coordinator/ranks.h"

#include <stdlib.h>

#include "common/rows.h"
#include "coordinator/ending.h"
#include "coordinator/messages.h"
#include "coordinator/orders.h"
#include "coordinator/stdin.h"

/* The rank that a node reports on; NULL if it is not that node's, or counts as ended because of a loss. */
static struct rank_record *live_rank(const struct machine *machine, const struct event *event)
{
    const struct records *records = &machine->records;
    struct rank_record *rank = event->proc < records->rank_count ? &records->ranks[event->proc] : NULL;
    return rank && !rank->ended && rank->node == event->node ? rank : NULL;
}

/* Worlds start one at a time, so a rank that has yet to start belongs to the first pending one. */
static void count_as_started(struct machine *machine, const struct rank_record *rank)
{
    if (!rank->pid)
        machine->pending->unstarted--;
}

static void mark_ended(struct machine *machine, uint32_t proc, int status, bool failed)
{
    struct records *records = &machine->records;
    struct rank_record *rank = &records->ranks[proc];
    count_as_started(machine, rank);
    records_end_rank(records, proc);
    rank->failed = failed;
    rank->status = status;
    if (failed && !is_ending(machine)) {
        struct buffer range = {0};
        put_u32(&range, proc);
        put_u32(&range, 1);
        orders_keep(machine, MSG_DEAD, &range);
        order(machine, MSG_DEAD, ALL_NODES, &range, NULL);
    }
    stdin_route_forget(machine, proc);
}

void ranks_lose(struct machine *machine, uint32_t node)
{
    const struct node_record *lost = &machine->records.nodes[node];
    for (uint32_t i = 0; i < lost->proc_count; i++) {
        uint32_t proc = lost->procs[i];
        if (machine->records.ranks[proc].ended)
            continue;
        /* After LOSS_FAULT the agent still runs, and must not run a rank that counts as dead. */
        if (!is_ending(machine))
            order_cancel(machine, node, proc, 1);
        mark_ended(machine, proc, STATUS_LOST, true);
    }
}

void ranks_on_start(struct machine *machine, const struct event *event)
{
    struct rank_record *rank = live_rank(machine, event);
    if (!rank || rank->pid || !event->pid)
        return;
    count_as_started(machine, rank);
    rank->pid = event->pid;
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_RANK, .proc = event->proc});
}

/* Says what happened to the rank, after any lost node that may have caused it. */
static void say_exit(struct machine *machine, const struct event *event, const char *before)
{
    char *text = explain_exit(&machine->records, event->proc, &event->exit);
    messages_say_losses(machine);
    say(machine, "%s%s", before, text);
    free(text);
}

/* The rank that asked for the spawn gets an error, and the job goes on. */
static void cancel_spawn(struct machine *machine, const struct event *event)
{
    const struct world *world = machine->pending->world;
    say_exit(machine, event, "MPI_Comm_spawn failed: ");
    machine->pending->refused = true;
    for (uint32_t rank = 0; rank < world->size; rank++)
        machine->records.ranks[world->first + rank].cancelled = true;
    order_cancel(machine, ALL_NODES, world->first, world->size);
}

static void fail_to_start(struct machine *machine, const struct event *event)
{
    /* A node's ranks all fail for one reason, which is said once. */
    if (machine->unstarted_node != event->node)
        say_exit(machine, event, "");
    machine->unstarted_node = event->node;
    /* Starting again would not bring a missing program. */
    bool restarts = machine->plan->settings.on_failure == FAILURE_RESTART;
    ending_fail(machine, FROM_RANK, exit_status(&event->exit), restarts ? FAIL_NO_RESTART : FAIL_BY_POLICY);
}

static void fail(struct machine *machine, const struct event *event)
{
    say_exit(machine, event, "");
    ending_fail(machine, FROM_RANK, exit_status(&event->exit), FAIL_BY_POLICY);
}

static void record_exit(struct machine *machine, const struct event *event, bool failed)
{
    machine->records.ranks[event->proc].usage = event->exit.usage;
    mark_ended(machine, event->proc, exit_status(&event->exit), failed);
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_EXIT, .proc = event->proc, .exit = event->exit});
}

void ranks_on_exit(struct machine *machine, const struct event *event)
{
    const struct rank_record *rank = live_rank(machine, event);
    if (!rank)
        return;
    bool unstarted = event->exit.kind == EXIT_UNSTARTED;
    if (unstarted && rank->world && !rank->pid && !rank->cancelled)
        cancel_spawn(machine, event);
    bool failed = exit_status(&event->exit) && !rank->cancelled;
    if (failed && unstarted)
        fail_to_start(machine, event);
    else if (failed)
        fail(machine, event);
    record_exit(machine, event, failed);
}

/* The exit is no failure, unless the rank had died by itself and a peer's library abort overtook the news. */
void ranks_on_late(struct machine *machine, const struct event *event)
{
    const struct rank_record *rank = live_rank(machine, event);
    if (!rank)
        return;
    bool by_itself =
        !event->exit.told && event->exit.kind != EXIT_UNSTARTED && !rank->cancelled && !rank->library_aborted;
    bool failed = by_itself && exit_status(&event->exit) && machine->verdict.source &&
                  verdict_gives_way(&machine->verdict, FROM_RANK, false);
    if (failed)
        fail(machine, event);
    record_exit(machine, event, failed);
}

void ranks_on_abort(struct machine *machine, const struct event *event)
{
    struct rank_record *rank = live_rank(machine, event);
    if (!rank)
        return;
    rank->library_aborted = event->exit.code > UINT8_MAX;
    if (!is_ending(machine) && !rank->cancelled) {
        say_exit(machine, event, "");
        ending_fail(machine, rank->library_aborted ? FROM_LIBRARY_ABORT : FROM_USER_ABORT,
                    exit_status(&event->exit), FAIL_AND_END);
    }
    emit(machine, (struct effect){EFFECT_LOG, .entry = LOG_ABORT, .proc = event->proc, .exit = event->exit});
}

void ranks_on_leave(struct machine *machine, const struct event *event)
{
    struct rank_record *rank = &machine->records.ranks[event->proc];
    if (rank->cancelled || rank->failed)
        return;
    struct buffer name = {0};
    records_put_rank(&machine->records, event->proc, &name);
    say(machine, "%s exited while other ranks wait for it in MPI_Init or another barrier",
        buffer_text(&name));
    buffer_free(&name);
    rank->failed = true;
    ending_fail(machine, FROM_RANK, 1, FAIL_BY_POLICY);
}

static void name_missing_ranks(struct machine *machine, const struct answers *answers)
{
    /* The late ranks may have arrived since we asked; then say nothing. */
    bool any_late = false;
    for (size_t i = 0; i < answers->count; i++)
        any_late |= *cell(&answers->items[i].cells, 0) != '\0';
    if (!any_late || is_ending(machine))
        return;
    char *text = explain_missing_ranks(&machine->records, answers);
    say(machine, "%s", text);
    free(text);
}

void ranks_on_slow_barrier(struct machine *machine, const struct event *event)
{
    if (machine->slow_barrier_told || machine->plan->settings.quiet)
        return;
    machine->slow_barrier_told = true;
    struct buffer barrier = buffer_of(event->body);
    order(machine, MSG_MISSING_RANKS, ALL_NODES, &barrier, name_missing_ranks);
}
