#include "coordinator/stdin.h"

#include "coordinator/orders.h"

static void want_more(struct machine *machine, bool wanted)
{
    emit(machine, (struct effect){EFFECT_TELL_FRONT, .message = MSG_FRONT_WANT_STDIN, .tag = wanted});
}

void stdin_route_open(struct machine *machine)
{
    const struct settings *settings = &machine->plan->settings;
    for (uint32_t i = 0; i < settings->reader_count; i++)
        for (uint32_t r = 0; r < settings->readers[i].count; r++) {
            const struct rank_record *rank = &machine->records.ranks[settings->readers[i].first + r];
            if (rank->ended)
                continue;
            bool one_node = !machine->stdin_readers++ || machine->stdin_node == rank->node;
            machine->stdin_node = one_node ? rank->node : ALL_NODES;
        }
    if (machine->stdin_readers)
        want_more(machine, true);
}

/* A node answers with a row as long as one of its readers has stdin open. */
static void piece_taken(struct machine *machine, const struct answers *answers)
{
    want_more(machine, answers->count > 0);
}

void stdin_route(struct machine *machine, const struct event *event)
{
    struct buffer body = buffer_of(event->body);
    order(machine, event->order, machine->stdin_node, &body, event->order == MSG_STDIN ? piece_taken : NULL);
}

void stdin_route_forget(struct machine *machine, uint32_t proc)
{
    if (machine->stdin_readers && job_reads_stdin(&machine->attempt->job, proc) && !--machine->stdin_readers)
        want_more(machine, false);
}
