/*
 * Binds ranks by --map-by, --bind-to and --rank-by, as Open MPI 5 does. A "grain" here is a core or a
 * thread.
 */
#include <stdlib.h>

#include "common/binding_cpus.h"

struct grain {
    const struct cpu *cpu; /* its first */
    uint32_t domain;       /* the object that a rank is mapped to, counted over those that have a grain */
    bool taken;
};

struct mapper {
    const struct binding *binding;
    const struct topology *topology;
    struct grain *grains;
    uint32_t count, domains, width;
    uint32_t *free; /* by domain: its grains that are not taken */
    uint32_t next;  /* the domain whose turn it is */
    bool shared;
};

struct mapped {
    uint32_t domain, in_domain, index;
    char *cpus;
};

/* A machine that lacks a level has one such object for each socket. */
static enum level present(const struct topology *topology, enum level level)
{
    return topology->objects[level] ? level : LEVEL_SOCKET;
}

/* Adds a grain for each CPU that begins one, is in --cpu-set, and is as slow as asked. */
static void add_grains(struct mapper *mapper, const struct cpuset *slow, bool slow_ones)
{
    const struct topology *topology = mapper->topology;
    enum level level = present(topology, mapper->binding->grain);
    const char *list = mapper->binding->cpu_set ? mapper->binding->cpu_set : "";
    struct cpuset allowed = {0};
    cpuset_add_list(&allowed, list);
    for (const struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++)
        if ((cpu == topology->cpus || cpu->object[level] != cpu[-1].object[level]) &&
            (!*list || cpuset_has(&allowed, cpu->object[level])) &&
            cpuset_has(slow, cpu->number) == slow_ones)
            *APPEND(mapper->grains, mapper->count) = (struct grain){.cpu = cpu};
}

/*
 * Under --queue, slot N is core N, whatever a job binds to. With threads as the grain, the slots beyond the
 * last core are the cores' second threads, and so on.
 */
static void keep_held(struct mapper *mapper, const struct host *host)
{
    struct cpuset held = {0}, kept = {0};
    mapper->shared |= binding_add_held(&held, host->slots, host->others_slots, mapper->count);
    uint32_t *order = mem_new(mapper->count, sizeof *order), count = 0;
    for (uint32_t sibling = 0; count < mapper->count; sibling++)
        for (uint32_t i = 0, nth = 0; i < mapper->count; i++) {
            bool same = i && mapper->grains[i].cpu->object[LEVEL_CORE] ==
                                 mapper->grains[i - 1].cpu->object[LEVEL_CORE];
            if ((nth = same ? nth + 1 : 0) == sibling)
                order[count++] = i;
        }
    FOR_EACH_CPU (slot, &held)
        cpuset_add(&kept, order[slot]);
    mapper->count = 0;
    FOR_EACH_CPU (index, &kept)
        mapper->grains[mapper->count++] = mapper->grains[index];
    free(order);
}

/* Without an object to map by, a rank is still kept within one socket where it can be. */
static void number_domains(struct mapper *mapper)
{
    const struct binding *binding = mapper->binding;
    enum level level = binding->map == LEVEL_MACHINE ? LEVEL_SOCKET : present(mapper->topology, binding->map);
    uint32_t *numbers = mem_new(mapper->topology->objects[level], sizeof *numbers), kept = 0;
    mapper->free = mem_new(mapper->count, sizeof *mapper->free);
    for (uint32_t i = 0; i < mapper->count; i++) {
        struct grain grain = mapper->grains[i];
        uint32_t object = grain.cpu->object[level];
        if (object == NO_OBJECT)
            continue;
        if (!numbers[object])
            numbers[object] = ++mapper->domains;
        mapper->free[grain.domain = numbers[object] - 1]++;
        mapper->grains[kept++] = grain;
    }
    mapper->count = kept;
    free(numbers);
}

static struct mapper mapper_create(const struct binding *binding, const struct topology *topology,
                                   const struct host *host)
{
    struct mapper mapper = {.binding = binding, .topology = topology};
    struct cpuset slow = {0};
    bool held = host->slots && *host->slots && !text_equal(host->slots, WHOLE_HOST);
    if (binding->fast_first && !held)
        topology_find_slow(topology, &slow);
    add_grains(&mapper, &slow, false);
    add_grains(&mapper, &slow, true);
    if (held && mapper.count)
        keep_held(&mapper, host);
    number_domains(&mapper);
    return mapper;
}

static void mapper_free(struct mapper *mapper)
{
    free(mapper->grains);
    free(mapper->free);
}

struct hardware binding_measure(const struct binding *binding, const struct topology *topology)
{
    struct mapper mapper = mapper_create(binding, topology, &(struct host){0});
    struct hardware hardware = {GREATER(mapper.count, 1),
                                binding->map == LEVEL_MACHINE ? 1 : GREATER(mapper.domains, 1)};
    mapper_free(&mapper);
    return hardware;
}

#define ANY_DOMAIN UINT32_MAX

/* Takes up to `wanted` free grains of a domain, and returns how many are lacking. */
static uint32_t take(struct mapper *mapper, uint32_t domain, uint32_t wanted, struct cpuset *grains)
{
    for (uint32_t i = 0; i < mapper->count && wanted; i++) {
        struct grain *grain = &mapper->grains[i];
        if (grain->taken || cpuset_has(grains, i) || (domain != ANY_DOMAIN && grain->domain != domain))
            continue;
        grain->taken = true;
        mapper->free[grain->domain]--;
        cpuset_add(grains, i);
        wanted--;
    }
    return wanted;
}

static void start_over(struct mapper *mapper, uint32_t domain)
{
    for (struct grain *grain = mapper->grains; grain < mapper->grains + mapper->count; grain++)
        if (grain->taken && (domain == ANY_DOMAIN || grain->domain == domain)) {
            grain->taken = false;
            mapper->free[grain->domain]++;
            mapper->shared = true;
        }
}

/* The next domain that has room for a whole rank, or ANY_DOMAIN. */
static uint32_t choose_domain(struct mapper *mapper)
{
    bool in_turn = mapper->binding->map != LEVEL_MACHINE;
    for (uint32_t step = 0; step < mapper->domains; step++) {
        uint32_t domain = (mapper->next + step) % mapper->domains;
        if (mapper->free[domain] < mapper->width)
            continue;
        mapper->next = in_turn ? domain + 1 : 0;
        return domain;
    }
    return ANY_DOMAIN;
}

/* Takes the grains of the node's `index`th rank. When none is left, the ranks start over and share. */
static void claim(struct mapper *mapper, uint32_t index, struct cpuset *grains)
{
    uint32_t per_object = mapper->binding->per_object, left = 0;
    for (uint32_t i = 0; i < mapper->domains; i++)
        left += mapper->free[i];
    if (!left && !per_object)
        start_over(mapper, ANY_DOMAIN);
    uint32_t domain = per_object ? index / per_object % GREATER(mapper->domains, 1) : choose_domain(mapper);
    uint32_t lacking = take(mapper, domain, mapper->width, grains);
    if (!lacking)
        return;
    start_over(mapper, domain);
    mapper->shared |= take(mapper, domain, lacking, grains) > 0;
}

/*
 * The CPUs of the units that hold the claimed grains, as far as they belong to grains that the job may
 * use.
 */
static char *list_cpus(const struct mapper *mapper, const struct cpuset *claimed)
{
    const struct topology *topology = mapper->topology;
    enum level unit = present(topology, mapper->binding->unit),
               level = present(topology, mapper->binding->grain);
    struct cpuset units = {0}, cpus = {0};
    FOR_EACH_CPU (index, claimed)
        cpuset_add(&units, LESSER(mapper->grains[index].cpu->object[unit], MAX_CPUS - 1));
    for (const struct grain *grain = mapper->grains; grain < mapper->grains + mapper->count; grain++)
        for (const struct cpu *cpu = grain->cpu;
             cpu < topology->cpus + topology->count && cpu->object[level] == grain->cpu->object[level]; cpu++)
            if (cpuset_has(&units, LESSER(cpu->object[unit], MAX_CPUS - 1)))
                cpuset_add(&cpus, cpu->number);
    return cpuset_list(&cpus);
}

static int compare_filling(const void *left, const void *right)
{
    const struct mapped *a = left, *b = right;
    return (int)(a->domain != b->domain ? a->domain - b->domain : a->index - b->index);
}

static int compare_spanning(const void *left, const void *right)
{
    const struct mapped *a = left, *b = right;
    return (int)(a->in_domain != b->in_domain ? a->in_domain - b->in_domain : a->domain - b->domain);
}

static void map_all(struct mapper *mapper, const struct node_ranks *node, struct bindings *result)
{
    const struct binding *binding = mapper->binding;
    struct mapped *mapped = mem_new(node->count, sizeof *mapped);
    uint32_t *in_domain = mem_new(mapper->domains, sizeof *in_domain);
    mapper->width =
        binding->width ? binding->width : GREATER(mapper->count / GREATER(node->rank_count, 1), 1);
    for (uint32_t i = 0; i < node->count; i++) {
        struct cpuset grains = {0};
        claim(mapper, i, &grains);
        uint32_t domain = mapper->grains[cpuset_next(&grains, 0)].domain;
        mapped[i] = (struct mapped){domain, in_domain[domain]++, i, list_cpus(mapper, &grains)};
    }
    if (binding->order != RANK_AS_MAPPED)
        qsort(mapped, node->rank_count, sizeof *mapped,
              binding->order == RANK_FILL ? compare_filling : compare_spanning);
    for (uint32_t i = 0; i < node->count; i++)
        strings_take(&result->cpus, mapped[i].cpus);
    free(in_domain);
    free(mapped);
}

void cpu_map_ranks(const struct binding *binding, const struct topology *topology,
                   const struct node_ranks *node, struct bindings *result)
{
    struct mapper mapper = mapper_create(binding, topology, node->host);
    struct cpuset listed = {0};
    uint32_t all = topology->objects[present(topology, binding->grain)];
    const char *name = binding->grain == LEVEL_CORE     ? "core"
                       : binding->grain == LEVEL_THREAD ? "hardware thread"
                                                        : "unit";
    cpuset_add_list(&listed, binding->cpu_set ? binding->cpu_set : "");
    if (!mapper.count || cpuset_next(&listed, all) < MAX_CPUS)
        bindings_refuse(
            result, text_format("--cpu-set names %s %u, but the last that the job may use on this host is %u",
                                name, cpuset_next(&listed, all), all - 1));
    else
        map_all(&mapper, node, result);
    if (mapper.shared && binding->optional)
        strings_free(&result->cpus);
    else if (mapper.shared && node->host->slots && *node->host->slots &&
             node->count * mapper.width <= mapper.count)
        bindings_share(
            binding, result,
            text_format("ranks may share CPUs with another job's, as this host has more slots than %ss",
                        name));
    else if (mapper.shared)
        bindings_share(binding, result,
                       text_format("ranks share CPUs: %u ranks need %u %s%s each, and the job may use %u%s",
                                   node->count, mapper.width, name, mapper.width == 1 ? "" : "s",
                                   mapper.count, binding->per_object ? ", as ppr spreads them" : ""));
    mapper_free(&mapper);
}
