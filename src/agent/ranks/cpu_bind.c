#include "agent/ranks/cpu_bind.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/ranks/pmi_sockets.h"
#include "common/binding.h"
#include "common/cpu_share.h"
#include "common/environ.h"

static struct {
    struct node_ranks node;
    uint32_t *first_ranks;
    struct bindings made; /* by `on_node`. A longer plan begins as the shorter one did */
    struct shares shares; /* by `local`, for the world whose ranks are starting */
    uint32_t shares_for;  /* 1 + that world's index */
    bool takes_shares, service_knows;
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

/* The CPUs of all ranks that the user has bound; none if one is not. */
static struct cpuset bound_pool(void)
{
    struct cpuset pool = {0};
    for (uint32_t i = 0; i < bind.made.cpus.count; i++)
        if (!*bind.made.cpus.items[i] || !cpuset_add_list(&pool, bind.made.cpus.items[i]))
            return (struct cpuset){0};
    return pool;
}

static void make_shares(const struct rank *rank, uint32_t live)
{
    const struct host *host = agent_self()->listed;
    struct cpuset own;
    cpuset_get_own(&own);
    strings_free(&bind.shares.lists);
    bind.shares = (struct shares){0};
    /* A rank that is alone, or ranks that are too many, spare the start a reading of /sys. */
    bool may_divide = (rank->local_size > 1 && live <= cpuset_count(&own)) || (host->slots && *host->slots);
    if (!agent_self()->job->settings.binding.even_shares)
        bind.shares.pool = bound_pool();
    else if (may_divide)
        bind.shares = cpu_shares(cpu_bind_topology(), host, rank->local_size);
    if (!cpuset_count(&bind.shares.pool))
        bind.shares.pool = own;
    bind.shares_for = rank->world->index + 1;
    bind.service_knows = false;
}

struct cpu_claim cpu_bind_claim(const struct rank *rank, uint32_t live)
{
    if (bind.shares_for != rank->world->index + 1)
        make_shares(rank, live);
    return (struct cpu_claim){live, bind.shares.pool, bind.shares.cpus, bind.shares.cores};
}

static const char *cpus_of(const struct rank *rank)
{
    if (!agent_self()->job->settings.binding.even_shares)
        return entry(&bind.made.cpus, rank);
    return bind.takes_shares && rank->local < bind.shares.lists.count ? bind.shares.lists.items[rank->local]
                                                                      : "";
}

void cpu_bind_settle(const struct rank *rank, bool takes_shares)
{
    if (bind.service_knows && takes_shares == bind.takes_shares)
        return;
    bind.takes_shares = takes_shares;
    bind.service_knows = true;
    for (const struct world *world = rank->world; rank && rank->world == world;
         rank = ranks_from(rank->proc + 1)) {
        struct cpuset cpus = {0};
        cpuset_add_list(&cpus, cpus_of(rank));
        char *locality = *cpus_of(rank) ? topology_locality(cpu_bind_topology(), &cpus) : NULL;
        /* Told its CPUs, Open MPI 5 seeks the nearest adapter for libfabric, and complains if there is none.
         */
        const char *told = agent_self()->job->settings.binding.even_shares ? "" : cpus_of(rank);
        service_bind(pmi_sockets_service(), rank->proc, told, locality ? locality : "");
        free(locality);
    }
}

/* A script for torchrun picks its GPU by LOCAL_RANK, so it sees those of all ranks here, in their order. */
static char *visible_gpus(const struct rank *rank)
{
    if (!agent_self()->job->settings.torch || rank->world->index || bind.made.gpus_shared)
        return text_copy(entry(&bind.made.gpus, rank));
    return strings_join(
        &(struct strings){bind.made.gpus.items, LESSER(bind.made.gpus.count, rank->local_size)}, ",");
}

void cpu_bind_add_variables(const struct rank *rank, struct environment *env)
{
    if (!*entry(&bind.made.gpus, rank))
        return;
    char *gpus = visible_gpus(rank);
    struct buffer all = {0};
    uint32_t count = 0;
    for (const char *at = gpus; at; at = strchr(at + 1, ','), count++)
        put_format(&all, "%s%u", count ? "," : "", count);
    environment_set(env, ORIGIN_NODE, "%s=%s", bind.made.gpu_variable, gpus);
    if (bind.made.gpu_inner_variable)
        environment_set(env, ORIGIN_NODE, "%s=%s", bind.made.gpu_inner_variable, buffer_text(&all));
    if (bind.made.gpus_by_bus)
        environment_set(env, ORIGIN_NODE, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
    buffer_free(&all);
    free(gpus);
}

void cpu_bind_rank(const struct rank *rank, struct launch *launch)
{
    const char *cpus = cpus_of(rank), *gpus = entry(&bind.made.gpus, rank);
    launch->bound = *cpus;
    cpuset_add_list(&launch->cpus, cpus);
    if (*cpus && agent_self()->job->settings.binding.even_shares)
        cpu_share_add_variable(&launch->env, cpus, &bind.shares.pool);
    if (agent_self()->job->settings.binding.report)
        agent_note(NOTE_REPORT, "rank %u is %s%s%s%s", rank->proc - rank->world->first,
                   *cpus ? "bound to CPUs " : "not bound", cpus, *gpus ? ", and has GPUs " : "", gpus);
}
