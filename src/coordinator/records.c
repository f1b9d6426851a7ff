#include "coordinator/records.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/rows.h"

uint32_t records_size(const struct records *records)
{
    uint32_t size = 0;
    for (uint32_t i = 0; i < records->plan->app_count; i++)
        size += records->plan->apps[i].count;
    return size;
}

void records_create(struct records *records, const struct attempt *attempt)
{
    static char own_name[256];
    struct plan *plan = attempt->plan;
    *records = (struct records){.attempt = attempt, .plan = plan, .node_count = 1};
    /* Sized for good, since the tree borrows the hosts. */
    records->nodes = mem_new(plan->host_count + 1, sizeof *records->nodes);
    records->hosts = mem_new(plan->host_count + 1, sizeof *records->hosts);
    records->node_of_host = mem_new(plan->host_count, sizeof *records->node_of_host);
    gethostname(own_name, sizeof own_name - 1);
    records->nodes[HEAD] = (struct node){.host = NO_HOST, .state = NODE_UP};
    records->hosts[HEAD].name = own_name;
    for (uint32_t host = 0; host < plan->host_count; host++)
        if (plan->hosts[host].local) {
            records->nodes[HEAD].host = host;
            records->hosts[HEAD] = plan->hosts[host].host;
        }
    for (uint32_t i = 0, count = attempt->hosts ? records_size(records) : plan->host_count; i < count; i++)
        records_node(records, attempt->hosts ? attempt->hosts[i] : i);
}

uint32_t records_node(struct records *records, uint32_t host)
{
    if (records->plan->hosts[host].local || records->node_of_host[host])
        return records->node_of_host[host];
    records->nodes[records->node_count] = (struct node){.host = host};
    records->hosts[records->node_count] = records->plan->hosts[host].host;
    records->joining++;
    return records->node_of_host[host] = records->node_count++;
}

void records_add_world(struct records *records, struct world *world)
{
    world->index = records->world_count;
    world->first = records->member_count;
    *APPEND(records->worlds, records->world_count) = world;
    for (uint32_t rank = 0; rank < world->size; rank++)
        *APPEND(records->members, records->member_count) =
            (struct rank_record){.world = world->index, .rank = rank, .node = world->nodes[rank]};
    records->live += world->size;
}

void records_put_ranks(const struct records *records, const uint32_t *procs, size_t count, struct buffer *out)
{
    uint32_t *ranks = mem_new(count, sizeof *ranks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t world = records->members[procs[first]].world;
        for (; end < count && records->members[procs[end]].world == world; end++)
            ranks[end] = records->members[procs[end]].rank;
        put_text(out, first ? " and " : "");
        put_ranks(out, ranks + first, end - first, world);
    }
    free(ranks);
}

void records_put_member(const struct records *records, uint32_t proc, struct buffer *out)
{
    const struct rank_record *member = &records->members[proc];
    put_ranks(out, &member->rank, 1, member->world);
    put_format(out, " on %s", records->hosts[member->node].name);
}

uint32_t records_busy_nodes(const struct records *records)
{
    const uint32_t *hosts = records->attempt->hosts;
    bool head = false;
    for (uint32_t rank = 0, size = hosts ? records_size(records) : 0; rank < size; rank++)
        head |= hosts[rank] == records->nodes[HEAD].host;
    for (uint32_t proc = 0; proc < records->member_count; proc++)
        head |= records->members[proc].node == HEAD;
    return records->node_count - !head;
}

char *records_command(const struct records *records)
{
    struct strings programs = {0};
    for (uint32_t i = 0; i < records->plan->app_count; i++)
        strings_take(&programs, strings_join(&records->plan->apps[i].argv, " "));
    char *command = strings_join(&programs, " : ");
    strings_free(&programs);
    return command;
}
