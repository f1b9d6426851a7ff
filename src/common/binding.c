#include <stdlib.h>
#include <string.h>

#include "base/gpus.h"
#include "common/binding_cpus.h"
#include "common/cpu_share.h"

bool binding_is_wanted(const struct binding *binding)
{
    return binding->bound || binding->gpus;
}

void bindings_refuse(struct bindings *result, char *problem)
{
    free(result->refused ? problem : result->problem);
    if (!result->refused)
        result->problem = problem;
    result->refused = true;
}

void bindings_share(const struct binding *binding, struct bindings *result, char *problem)
{
    if (binding->sharing == SHARING_REFUSED) {
        bindings_refuse(result, text_format("%s, which --nooversubscribe forbids", problem));
    } else if (binding->sharing == SHARING_WARNED && !result->refused) {
        char *before = result->problem;
        result->problem = text_format("%s%s%s", before ? before : "", before ? "; " : "", problem);
        free(before);
    }
    free(problem);
}

static bool is_near(const struct gpu *gpu, const char *cpus)
{
    return *cpus && cpuset_has(&gpu->near, (uint32_t)strtoul(cpus, NULL, 10));
}

/* How many ranks have each GPU, and which ones each rank has. */
struct gpu_deal {
    struct gpus gpus;
    uint32_t *pool, *load; /* the first holds indices of `gpus`, and the second goes by those */
    uint32_t pool_size;
    struct cpuset *given;
    bool shared;
};

bool binding_add_held(struct cpuset *held, const char *list, const char *others_list, uint32_t count)
{
    struct cpuset own = {0}, others = {0};
    bool shared = false;
    cpuset_add_list(&own, list);
    cpuset_add_list(&others, others_list ? others_list : "");
    count = GREATER(count, 1);
    FOR_EACH_CPU (number, &own) {
        shared |= number >= count;
        cpuset_add(held, number % count);
    }
    FOR_EACH_CPU (number, &others)
        shared |= cpuset_has(held, number % count);
    return shared;
}

/* Under --queue, only the GPUs that the job holds. */
static void fill_pool(struct gpu_deal *deal, const struct host *host)
{
    struct cpuset pool = {0};
    if (host->gpus && *host->gpus)
        deal->shared = binding_add_held(&pool, host->gpus, host->others_gpus, deal->gpus.count);
    else
        for (uint32_t i = 0; i < deal->gpus.count; i++)
            cpuset_add(&pool, i);
    FOR_EACH_CPU (index, &pool)
        *APPEND(deal->pool, deal->pool_size) = index;
}

/* Gives a rank up to `wanted` GPUs: only free ones near its CPUs, or else the least used, the near first. */
static void deal_to(struct gpu_deal *deal, uint32_t rank, const char *cpus, uint32_t wanted, bool only_best)
{
    struct cpuset *given = &deal->given[rank];
    while (cpuset_count(given) < wanted) {
        uint32_t best = 0, best_cost = UINT32_MAX;
        for (uint32_t i = 0; i < deal->pool_size; i++) {
            uint32_t index = deal->pool[i],
                     cost = 2 * deal->load[index] + !is_near(&deal->gpus.items[index], cpus);
            if (cost < best_cost && !cpuset_has(given, index)) {
                best = index;
                best_cost = cost;
            }
        }
        if (best_cost > (only_best ? 0 : UINT32_MAX - 1))
            return;
        deal->shared |= deal->load[best]++ > 0;
        cpuset_add(given, best);
    }
}

static void deal_gpus(const struct binding *binding, const struct node_ranks *node, struct gpu_deal *deal,
                      struct bindings *result)
{
    deal->load = mem_new(deal->gpus.count, sizeof *deal->load);
    deal->given = mem_new(node->count, sizeof *deal->given);
    fill_pool(deal, node->host);
    /* In two rounds, so that a rank with no GPU near it does not take one that is near a later rank. */
    for (uint32_t rank = 0; rank < node->rank_count; rank++)
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `cpus` has a list for each rank
        deal_to(deal, rank, result->cpus.items[rank], binding->gpus, true);
    for (uint32_t rank = 0; rank < node->count; rank++) {
        struct buffer names = {0};
        deal_to(deal, rank, result->cpus.items[rank], binding->gpus, false);
        FOR_EACH_CPU (index, &deal->given[rank])
            put_format(&names, "%s%s", names.size ? "," : "", deal->gpus.items[index].name);
        strings_take(&result->gpus, buffer_take(&names));
    }
    result->gpus_shared = deal->shared;
    if (deal->shared)
        bindings_share(binding, result,
                       text_format("ranks share GPUs, as this host has only %u for them", deal->gpus.count));
    free(deal->pool);
    free(deal->load);
    free(deal->given);
}

static void give_gpus(const struct binding *binding, const char *root, const struct node_ranks *node,
                      struct bindings *result)
{
    struct gpu_deal deal = {.gpus = gpus_read(root, node->env)};
    result->gpu_variable = deal.gpus.variable;
    result->gpu_inner_variable = deal.gpus.inner_variable;
    result->gpus_by_bus = deal.gpus.by_bus;
    const char *cure =
        deal.gpus.problem ? deal.gpus.problem
        : deal.gpus.count
            ? ""
            : "if its kernel lists none, as under WSL or on a Jetson, name them in CUDA_VISIBLE_DEVICES";
    if (deal.gpus.count < binding->gpus)
        bindings_refuse(result,
                        text_format("--gpus-per-rank is %u, but the job may use %u NVIDIA or AMD GPU%s "
                                    "on this host%s%s",
                                    binding->gpus, deal.gpus.count, deal.gpus.count == 1 ? "" : "s",
                                    *cure ? "; " : "", cure));
    else
        deal_gpus(binding, node, &deal, result);
    gpus_free(&deal.gpus);
}

static struct strings give_shares(const struct topology *topology, const struct node_ranks *node)
{
    struct shares shares = cpu_shares(topology, node->host, node->rank_count);
    if (cpu_share_wanted_by_any(node->env) > shares.cpus)
        strings_free(&shares.lists);
    return shares.lists;
}

struct bindings bindings_make(const struct binding *binding, const struct topology *topology,
                              const struct node_ranks *node)
{
    struct bindings result = {0};
    if (binding->bound && !topology->count)
        result.problem = text_copy("cannot read the CPU topology from /sys; ranks are not bound");
    else if (binding->bound)
        (binding->pins.count ? cpu_pin_ranks : cpu_map_ranks)(binding, topology, node, &result);
    else if (binding->even_shares)
        result.cpus = give_shares(topology, node);
    while (result.cpus.count < node->count)
        strings_add(&result.cpus, "");
    if (binding->gpus)
        give_gpus(binding, topology->root, node, &result);
    while (result.gpus.count < node->count)
        strings_add(&result.gpus, "");
    return result;
}

void bindings_free(struct bindings *bindings)
{
    strings_free(&bindings->cpus);
    strings_free(&bindings->gpus);
    free(bindings->problem);
    *bindings = (struct bindings){0};
}
