#include "coordinator/survey.h"

#include <stdlib.h>

#include "agent/queries/survey.h"
#include "common/hostlist.h"
#include "common/rows.h"
#include "coordinator/ending.h"
#include "coordinator/messages.h"
#include "coordinator/nodes.h"
#include "coordinator/orders.h"
#include "plan/place.h"

void survey_place(struct machine *machine, const uint32_t *hosts)
{
    struct records *records = &machine->records;
    struct world *world = machine->pending->world;
    world->size = plan_size(machine->plan);
    world->nodes = mem_resize(world->nodes, world->size, sizeof *world->nodes);
    for (uint32_t node = 0; node < records->node_count; node++)
        records->nodes[node].spare = true;
    for (uint32_t rank = 0; rank < world->size; rank++) {
        struct node_record *node =
            &records->nodes[world->nodes[rank] = nodes_for_spawn(machine, hosts[rank])];
        node->spare = node->late = false;
    }
    records->head_has_ranks = !records->nodes[HEAD].spare;
    records->nodes[HEAD].spare = false;
}

/* An answer has come. Returns false if the job no longer needs it. */
static bool resume(struct machine *machine)
{
    machine->pending->stage = WORLD_JOINING;
    return !is_ending(machine);
}

static void note_hardware(struct machine *machine, const struct answers *answers)
{
    struct plan *plan = machine->records.plan;
    const struct node_record *nodes = machine->records.nodes;
    if (!resume(machine))
        return;
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->items[i];
        if (answer->node == HEAD)
            continue;
        struct hardware *hardware = &plan->hosts[nodes[answer->node].host].hardware;
        text_number(cell(&answer->cells, 0), 1, MAX_CPUS, &hardware->cpus);
        text_number(cell(&answer->cells, 1), 1, MAX_CPUS, &hardware->objects);
    }
    /* A node that has not answered is lost. Its host is passed over, or else asked by the next attempt. */
    place_fit(plan);
    char *error;
    uint32_t *hosts = place_job(plan, &error);
    machine->placed_early = hosts && !place_is_final(plan, hosts);
    if (hosts && !machine->placed_early)
        error = plan_check_readers(plan);
    if (error) {
        say(machine, "%s", error);
        ending_fail(machine, FROM_NODE, STATUS_USAGE, FAIL_NO_RESTART);
    } else if (hosts) {
        survey_place(machine, hosts);
    }
    free(error);
    free(hosts);
}

/* Says which nodes cannot run their ranks' programs, for the first such program and CPU type. A spawned
 * program that does not fit only fails its spawn, when it starts. */
static void note_cpus(struct machine *machine, const struct answers *answers)
{
    if (!resume(machine))
        return;
    const struct world *world = machine->pending->world;
    const char **cpus = mem_new(machine->records.node_count, sizeof *cpus);
    for (size_t i = 0; i < answers->count; i++)
        cpus[answers->items[i].node] = cell(&answers->items[i].cells, 0);
    struct strings hosts = {0};
    char *problem = NULL;
    for (uint32_t rank = 0, app = 0, end = world->apps->count; rank < world->size; rank++) {
        while (rank == end)
            end += world->apps[++app].count;
        uint32_t node = world->nodes[rank];
        char *misfit = cpus[node] ? plan_misfit(machine->plan, app, cpus[node]) : NULL;
        problem = problem || !misfit ? problem : text_copy(misfit);
        if (misfit && text_equal(misfit, problem)) {
            strings_add(&hosts, machine->records.hosts[node].name);
            cpus[node] = NULL;
        }
        free(misfit);
    }
    if (problem) {
        struct buffer names = {0};
        hostlist_fold(&hosts, &names);
        say(machine, "%s: %s", buffer_text(&names), problem);
        buffer_free(&names);
        ending_fail(machine, FROM_NODE, STATUS_CANNOT_RUN, FAIL_NO_RESTART);
    }
    strings_free(&hosts);
    free(problem);
    free(cpus);
}

static void note_port(struct machine *machine, const struct answers *answers)
{
    uint32_t port;
    if (!resume(machine) || !answers->count)
        return;
    if (!text_number(cell(&answers->items->cells, 1), 1, UINT16_MAX, &port)) {
        say(machine, "%s: --torch found no free TCP port", machine->records.hosts[answers->items->node].name);
        ending_fail(machine, FROM_NODE, STATUS_LOST, FAIL_NO_RESTART);
        return;
    }
    machine->pending->world->master_address = text_copy(cell(&answers->items->cells, 0));
    machine->pending->world->master_port = (uint16_t)port;
}

bool survey_is_due(const struct machine *machine)
{
    const struct settings *settings = &machine->plan->settings;
    return machine->placed_early || (settings->ship && !machine->cpus_asked) ||
           (settings->torch && !machine->port_asked);
}

void survey_ask(struct machine *machine)
{
    struct buffer body = {0};
    machine->pending->stage = WORLD_SURVEYING;
    if (machine->placed_early) {
        put_u8(&body, SURVEY_HARDWARE);
        order(machine, MSG_SURVEY, ALL_NODES, &body, note_hardware);
    } else if (machine->plan->settings.ship && !machine->cpus_asked) {
        machine->cpus_asked = true;
        put_u8(&body, SURVEY_CPU_TYPE);
        order(machine, MSG_SURVEY, ALL_NODES, &body, note_cpus);
    } else {
        machine->port_asked = true;
        put_u8(&body, SURVEY_PORT);
        put_u8(&body, records_busy_nodes(&machine->records) == 1);
        order(machine, MSG_SURVEY, machine->pending->world->nodes[0], &body, note_port);
    }
}
