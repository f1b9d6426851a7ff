#include "coordinator/records.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/rows.h"

uint32_t census_size(const struct census *census)
{
    uint32_t size = 0;
    for (uint32_t i = 0; i < census->plan->app_count; i++)
        size += census->plan->apps[i].count;
    return size;
}

void census_create(struct census *census, const struct attempt *attempt)
{
    static char own_name[256];
    struct plan *plan = attempt->plan;
    *census = (struct census){.attempt = attempt, .plan = plan, .node_count = 1};
    /* Sized for good, since the tree borrows the hosts. */
    census->nodes = mem_new(plan->host_count + 1, sizeof *census->nodes);
    census->hosts = mem_new(plan->host_count + 1, sizeof *census->hosts);
    census->node_of_host = mem_new(plan->host_count, sizeof *census->node_of_host);
    gethostname(own_name, sizeof own_name - 1);
    census->nodes[HEAD] = (struct node){.host = NO_HOST, .state = NODE_UP};
    census->hosts[HEAD].name = own_name;
    for (uint32_t host = 0; host < plan->host_count; host++)
        if (plan->hosts[host].local) {
            census->nodes[HEAD].host = host;
            census->hosts[HEAD] = plan->hosts[host].host;
        }
    for (uint32_t i = 0, count = attempt->hosts ? census_size(census) : plan->host_count; i < count; i++)
        census_node(census, attempt->hosts ? attempt->hosts[i] : i);
}

uint32_t census_node(struct census *census, uint32_t host)
{
    if (census->plan->hosts[host].local || census->node_of_host[host])
        return census->node_of_host[host];
    census->nodes[census->node_count] = (struct node){.host = host};
    census->hosts[census->node_count] = census->plan->hosts[host].host;
    census->joining++;
    return census->node_of_host[host] = census->node_count++;
}

void census_add_world(struct census *census, struct world *world)
{
    world->index = census->world_count;
    world->first = census->member_count;
    *APPEND(census->worlds, census->world_count) = world;
    for (uint32_t rank = 0; rank < world->size; rank++)
        *APPEND(census->members, census->member_count) =
            (struct member){.world = world->index, .rank = rank, .node = world->nodes[rank]};
    census->live += world->size;
}

void census_put_ranks(const struct census *census, const uint32_t *procs, size_t count, struct buffer *out)
{
    uint32_t *ranks = mem_new(count, sizeof *ranks);
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint32_t world = census->members[procs[first]].world;
        for (; end < count && census->members[procs[end]].world == world; end++)
            ranks[end] = census->members[procs[end]].rank;
        put_text(out, first ? " and " : "");
        put_ranks(out, ranks + first, end - first, world);
    }
    free(ranks);
}

void census_put_member(const struct census *census, uint32_t proc, struct buffer *out)
{
    const struct member *member = &census->members[proc];
    put_ranks(out, &member->rank, 1, member->world);
    put_format(out, " on %s", census->hosts[member->node].name);
}

uint32_t census_busy_nodes(const struct census *census)
{
    const uint32_t *hosts = census->attempt->hosts;
    bool head = false;
    for (uint32_t rank = 0, size = hosts ? census_size(census) : 0; rank < size; rank++)
        head |= hosts[rank] == census->nodes[HEAD].host;
    for (uint32_t proc = 0; proc < census->member_count; proc++)
        head |= census->members[proc].node == HEAD;
    return census->node_count - !head;
}

char *census_command(const struct census *census)
{
    struct strings programs = {0};
    for (uint32_t i = 0; i < census->plan->app_count; i++)
        strings_take(&programs, strings_join(&census->plan->apps[i].argv, " "));
    char *command = strings_join(&programs, " : ");
    strings_free(&programs);
    return command;
}
