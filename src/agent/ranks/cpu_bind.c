#include "agent/ranks/cpu_bind.h"

#include <stdlib.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/ranks/pmi_sockets.h"
#include "common/binding.h"
#include "common/environ.h"

static struct {
    struct node_ranks node;
    uint32_t *first_ranks;
    struct bindings made; /* by `on_node`. A longer plan begins as the shorter one did */
    bool warned;
} bind;

const struct topology *cpu_bind_topology(void)
{
    static struct topology topology;
    if (!topology.root)
        topology = topology_read("");
    return &topology;
}

const char *cpu_bind_world(size_t first)
{
    const struct binding *binding = &agent_self()->job->settings.binding;
    const struct world *world = ranks_at(first)->world;
    if (!binding_is_wanted(binding))
        return NULL;
    uint32_t count = 0;
    for (size_t i = 0; i < ranks_count(); i++) {
        const struct rank *rank = ranks_at(i);
        if (!world->index)
            *APPEND(bind.first_ranks, bind.node.rank_count) = rank->proc;
        if (rank->state != RANK_GONE)
            count = GREATER(count, rank->on_node + 1);
    }
    struct environment env = environment_begin(environ, false, &world->apps[ranks_at(first)->app].env);
    bind.node = (struct node_ranks){agent_self()->listed, bind.first_ranks, bind.node.rank_count,
                                    GREATER(count, bind.node.rank_count), &env.entries};
    bindings_free(&bind.made);
    bind.made = bindings_make(binding, cpu_bind_topology(), &bind.node);
    environment_free(&env);
    if (bind.made.problem && !bind.made.refused && !bind.warned) {
        bind.warned = true;
        agent_note(NOTE_WARNING, "%s", bind.made.problem);
    }
    return bind.made.refused ? bind.made.problem : NULL;
}

static const char *entry(const struct strings *lists, const struct rank *rank)
{
    return rank->on_node < lists->count ? lists->items[rank->on_node] : "";
}

void cpu_bind_add_variables(const struct rank *rank, struct environment *env)
{
    const char *gpus = entry(&bind.made.gpus, rank);
    if (*gpus)
        environment_set(env, ORIGIN_NODE, "%s=%s", bind.made.gpu_variable, gpus);
    if (*gpus && bind.made.gpus_by_bus)
        environment_set(env, ORIGIN_NODE, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

void cpu_bind_rank(const struct rank *rank, struct launch *launch)
{
    const char *cpus = entry(&bind.made.cpus, rank), *gpus = entry(&bind.made.gpus, rank);
    if ((launch->bound = *cpus)) {
        cpuset_add_list(&launch->cpus, cpus);
        char *locality = topology_locality(cpu_bind_topology(), &launch->cpus);
        service_bind(pmi_sockets_service(), rank->proc, cpus, locality);
        free(locality);
    }
    if (agent_self()->job->settings.binding.report)
        agent_note(NOTE_REPORT, "rank %u is %s%s%s%s", rank->proc - rank->world->first,
                   *cpus ? "bound to CPUs " : "not bound", cpus, *gpus ? ", and has GPUs " : "", gpus);
}
