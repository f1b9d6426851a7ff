#include "coordinator/records.h"

#include <stdlib.h>

#include "common/rows.h"

void records_create(struct records *records, const struct attempt *attempt, const char *own_name)
{
    struct plan *plan = attempt->plan;
    *records = (struct records){.attempt = attempt, .plan = plan, .own_name = own_name, .node_count = 1};
    /* These have their full size from the start, because the tree keeps pointers into `hosts`. */
    records->nodes = mem_new(plan->host_count + 1, sizeof *records->nodes);
    records->hosts = mem_new(plan->host_count + 1, sizeof *records->hosts);
    records->node_of_host = mem_new(plan->host_count, sizeof *records->node_of_host);
    records->load = mem_new(plan->host_count, sizeof *records->load);
    records->nodes[HEAD] = (struct node_record){.host = NO_HOST, .state = NODE_UP};
    records->hosts[HEAD].name = (char *)own_name;
    for (uint32_t host = 0; host < plan->host_count; host++)
        if (plan->hosts[host].local) {
            records->nodes[HEAD].host = host;
            records->hosts[HEAD] = plan->hosts[host].host;
        }
    for (uint32_t rank = 0, size = attempt->hosts ? plan_size(plan) : 0; rank < size; rank++)
        records->head_has_ranks |= records_node(records, attempt->hosts[rank]) == HEAD;
    for (uint32_t host = 0; !attempt->hosts && host < plan->host_count; host++)
        records_node(records, host);
}

void records_free_world(struct world *world)
{
    if (world->parent == NO_PROC) {
        world->apps = NULL;
        world->app_count = 0;
    }
    world_free(world);
    free(world);
}

void records_free(struct records *records)
{
    for (uint32_t i = 0; i < records->world_count; i++)
        records_free_world(records->worlds[i]);
    for (uint32_t node = 0; node < records->node_count; node++)
        free(records->nodes[node].procs);
    free(records->worlds);
    free(records->world_live);
    free(records->ranks);
    free(records->load);
    free(records->node_of_host);
    free(records->hosts);
    free(records->nodes);
}

uint32_t records_node(struct records *records, uint32_t host)
{
    if (records->plan->hosts[host].local || records->node_of_host[host])
        return records->node_of_host[host];
    records->nodes[records->node_count] = (struct node_record){.host = host};
    records->hosts[records->node_count] = records->plan->hosts[host].host;
    records->joining++;
    return records->node_of_host[host] = records->node_count++;
}

void records_add_world(struct records *records, struct world *world)
{
    world->index = records->world_count;
    world->first = records->rank_count;
    records->world_live = mem_grow(records->world_live, world->index, sizeof *records->world_live);
    records->world_live[world->index] = world->size;
    *APPEND(records->worlds, records->world_count) = world;
    for (uint32_t rank = 0; rank < world->size; rank++) {
        struct node_record *node = &records->nodes[world->nodes[rank]];
        *APPEND(node->procs, node->proc_count) = records->rank_count;
        *APPEND(records->ranks, records->rank_count) =
            (struct rank_record){.world = world->index, .rank = rank, .node = world->nodes[rank]};
        records->load[node->host]++;
        node->spare = false;
        records->head_has_ranks |= world->nodes[rank] == HEAD;
    }
    records->live += world->size;
}

void records_end_rank(struct records *records, uint32_t proc)
{
    struct rank_record *rank = &records->ranks[proc];
    struct world *world = records->worlds[rank->world];
    rank->ended = true;
    records->live--;
    records->load[records->nodes[rank->node].host]--;
    if (--records->world_live[rank->world] || !rank->world)
        return;
    /* The programs and their variables were kept for spawns to inherit. */
    while (world->app_count)
        app_free(&world->apps[--world->app_count]);
    free(world->apps);
    world->apps = NULL;
    strings_free(&world->preput);
}

void records_put_ranks(const struct records *records, const uint32_t *procs, size_t count, struct buffer *out)
{
    uint32_t *ranks = mem_new(count, sizeof *ranks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t world = records->ranks[procs[first]].world;
        for (; end < count && records->ranks[procs[end]].world == world; end++)
            ranks[end] = records->ranks[procs[end]].rank;
        put_text(out, first ? " and " : "");
        put_ranks(out, ranks + first, end - first, world);
    }
    free(ranks);
}

struct strings records_row(const struct records *records, uint32_t node, uint32_t proc,
                           const struct strings *cells)
{
    const struct rank_record *rank = proc < records->rank_count ? &records->ranks[proc] : NULL;
    struct strings row = {0};
    strings_add(&row, records->attempt->job.id);
    strings_take(&row, rank ? text_format("%u", rank->world) : text_copy(""));
    strings_take(&row, rank ? text_format("%u", rank->rank) : text_copy(""));
    strings_add(&row, records->hosts[node].name);
    strings_add_all(&row, cells);
    return row;
}

void records_put_rank(const struct records *records, uint32_t proc, struct buffer *out)
{
    const struct rank_record *rank = &records->ranks[proc];
    put_ranks(out, &rank->rank, 1, rank->world);
    put_format(out, " on %s", records->hosts[rank->node].name);
}

uint32_t records_busy_nodes(const struct records *records)
{
    uint32_t busy = records->head_has_ranks;
    for (uint32_t node = 1; node < records->node_count; node++)
        busy += !records->nodes[node].spare;
    return busy;
}
