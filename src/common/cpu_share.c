#include "common/cpu_share.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define VARIABLE "MPILITE_CPU_SHARE"
#define BETWEEN " of "

/* CPUs that are neighbours in the machine. */
struct span {
    const struct cpu *cpus;
    uint32_t count;
};

/* Takes the CPUs of the first object of that level off the span. */
static struct span take_object(struct span *span, enum level level)
{
    struct span object = {span->cpus, 0};
    while (object.count < span->count && span->cpus[object.count].object[level] == span->cpus->object[level])
        object.count++;
    *span = (struct span){span->cpus + object.count, span->count - object.count};
    return object;
}

static uint32_t count_objects(struct span span, enum level level)
{
    uint32_t count = 0;
    for (; span.count; count++)
        take_object(&span, level);
    return count;
}

/* Gives each rank a run of whole objects. The runs differ by one object at most. */
static void slice(struct span span, enum level level, struct cpuset *shares, uint32_t ranks)
{
    uint32_t objects = count_objects(span, level);
    for (uint32_t index = 0; span.count; index++) {
        struct span object = take_object(&span, level);
        for (uint32_t i = 0; i < object.count; i++)
            cpuset_add(&shares[index * ranks / objects], object.cpus[i].number);
    }
}

static void divide(struct span span, struct cpuset *shares, uint32_t ranks);

/* Each object gets a rank. Every further one goes to the object that then has most of the `grain` for each.
 */
static void apportion(struct span span, enum level level, enum level grain, struct cpuset *shares,
                      uint32_t ranks)
{
    uint32_t count = count_objects(span, level);
    struct part {
        struct span span;
        uint32_t size, ranks;
    } *parts = mem_new(count, sizeof *parts);
    for (struct part *part = parts; part < parts + count; part++) {
        struct span object = take_object(&span, level);
        *part = (struct part){object, count_objects(object, grain), 1};
    }
    for (uint32_t given = count; given < ranks; given++) {
        struct part *best = parts;
        for (struct part *part = parts; part < parts + count; part++)
            if (part->size * (best->ranks + 1) > best->size * (part->ranks + 1))
                best = part;
        best->ranks++;
    }
    for (const struct part *part = parts; part < parts + count; shares += part++->ranks)
        divide(part->span, shares, part->ranks);
    free(parts);
}

/* A share spans sockets only if the ranks are fewer than those, and cores are split only if they must be. */
static void divide(struct span span, struct cpuset *shares, uint32_t ranks)
{
    uint32_t sockets = count_objects(span, LEVEL_SOCKET), cores = count_objects(span, LEVEL_CORE);
    enum level grain = ranks <= cores ? LEVEL_CORE : LEVEL_THREAD;
    if (sockets > 1 && ranks >= sockets)
        apportion(span, LEVEL_SOCKET, grain, shares, ranks);
    else if (cores > 1 && ranks > cores)
        apportion(span, LEVEL_CORE, grain, shares, ranks);
    else
        slice(span, grain, shares, ranks);
}

/* The CPUs of the pool that are, or are not, in `slow`. The caller frees `cpus`. */
static struct span span_of(const struct topology *topology, const struct cpuset *pool,
                           const struct cpuset *slow, bool slow_ones)
{
    struct cpu *cpus = NULL;
    uint32_t count = 0;
    for (const struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++)
        if (cpuset_has(pool, cpu->number) && cpuset_has(slow, cpu->number) == slow_ones)
            *APPEND(cpus, count) = *cpu;
    return (struct span){cpus, count};
}

/*
 * The shares of a pool that has a CPU for each rank. Handed over. On a hybrid CPU each kind of core is
 * divided by itself, so that no rank has only slow cores while another has two fast ones.
 */
static struct cpuset *divide_pool(const struct topology *topology, const struct cpuset *pool,
                                  const struct cpuset *slow, uint32_t ranks)
{
    struct cpuset *shares = mem_new(ranks, sizeof *shares), none = {0};
    struct span all = span_of(topology, pool, &none, false), fast = span_of(topology, pool, slow, false),
                rest = span_of(topology, pool, slow, true);
    uint32_t fast_cores = count_objects(fast, LEVEL_CORE), slow_cores = count_objects(rest, LEVEL_CORE);
    if (!fast_cores || !slow_cores || ranks > fast_cores + slow_cores) {
        divide(all, shares, ranks);
    } else if (ranks > fast_cores) {
        divide(fast, shares, fast_cores);
        divide(rest, shares + fast_cores, ranks - fast_cores);
    } else {
        uint32_t with_slow = LESSER(ranks, slow_cores);
        divide(fast, shares, ranks);
        divide(rest, shares + ranks - with_slow, with_slow);
    }
    free((void *)all.cpus);
    free((void *)fast.cpus);
    free((void *)rest.cpus);
    return shares;
}

/* A host with more slots than CPUs cannot give each slot its own, so there every job may use them all. */
static void narrow_to_slots(const struct topology *topology, const struct host *host,
                            const struct cpuset *slow, struct cpuset *pool)
{
    struct cpuset held = {0};
    if (!host->slots || !*host->slots || !host->slot_count || host->slot_count > topology->count)
        return;
    cpuset_add_list(&held, host->slots);
    struct cpuset *shares = divide_pool(topology, pool, slow, host->slot_count);
    *pool = (struct cpuset){0};
    for (uint32_t slot = 0; slot < host->slot_count; slot++)
        if (cpuset_has(&held, slot))
            cpuset_add_all(pool, &shares[slot]);
    free(shares);
}

static uint32_t count_cores(const struct topology *topology, const struct cpuset *cpus)
{
    struct cpuset cores = {0};
    for (const struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++)
        if (cpuset_has(cpus, cpu->number))
            cpuset_add(&cores, cpu->object[LEVEL_CORE]);
    return cpuset_count(&cores);
}

struct shares cpu_shares(const struct topology *topology, const struct host *host, uint32_t ranks)
{
    struct shares made = {0};
    struct cpuset slow = {0};
    for (uint32_t i = 0; i < topology->count; i++)
        cpuset_add(&made.pool, topology->cpus[i].number);
    topology_find_slow(topology, &slow);
    narrow_to_slots(topology, host, &slow, &made.pool);
    uint32_t size = cpuset_count(&made.pool);
    if (!ranks || ranks > size || (ranks == 1 && size == topology->count))
        return made;
    struct cpuset *shares = divide_pool(topology, &made.pool, &slow, ranks);
    made.cpus = made.cores = UINT32_MAX;
    for (const struct cpuset *share = shares; share < shares + ranks; share++) {
        strings_take(&made.lists, cpuset_list(share));
        made.cpus = LESSER(made.cpus, cpuset_count(share));
        made.cores = LESSER(made.cores, count_cores(topology, share));
    }
    free(shares);
    return made;
}

/* OMP_NUM_THREADS=4,2 nests teams, and so asks for eight. A shell's $NAME may stand for any number. */
static uint32_t read_threads(const char *text)
{
    text += strspn(text, " \"'");
    if (*text == '$' || *text == '`')
        return ANY_CPUS;
    uint32_t threads = isdigit((unsigned char)*text) != 0;
    for (char *end; isdigit((unsigned char)*text); text = end + (*end == ',')) {
        unsigned long factor = strtoul(text, &end, 10);
        threads = (uint32_t)LESSER(threads * LESSER(factor, MAX_CPUS), MAX_CPUS);
    }
    return threads;
}

uint32_t cpu_share_wanted_by(const char *text)
{
    /* The last is GROMACS's option. */
    static const char *const counts[] = {"_NUM_THREADS=", "_NUM_THREADS:=", "-ntomp "};
    /* These fail, or are cut down, outside the CPUs that a rank inherits. */
    static const char *const lists[] = {"OMP_PLACES={",       "OMP_PLACES=\"{", "OMP_PLACES='{",
                                        "GOMP_CPU_AFFINITY=", "proclist=",      "--physcpubind"};
    const char *numactl = strstr(text, "numactl ");
    uint32_t most = numactl && strstr(numactl, " -C") ? ANY_CPUS : 0;
    for (size_t i = 0; i < COUNT(lists); i++)
        if (strstr(text, lists[i]))
            return ANY_CPUS;
    for (size_t i = 0; i < COUNT(counts); i++)
        for (const char *at = text; (at = strstr(at, counts[i]));) {
            uint32_t threads = read_threads(at += strlen(counts[i]));
            most = GREATER(most, threads);
        }
    return most;
}

uint32_t cpu_share_wanted_by_any(const struct strings *texts)
{
    char *all = strings_join(texts, " ");
    uint32_t most = cpu_share_wanted_by(all);
    free(all);
    return most;
}

void cpu_share_add_variable(struct environment *env, const char *share, const struct cpuset *pool)
{
    char *list = cpuset_list(pool);
    environment_set(env, ORIGIN_FORCED, VARIABLE "=%s" BETWEEN "%s", share, list);
    free(list);
}

void cpu_share_leave(void)
{
    const char *told = text_variable(VARIABLE);
    if (!told)
        return;
    struct cpuset own, pool = {0};
    cpuset_get_own(&own);
    char *list = cpuset_list(&own), *start = text_format("%s" BETWEEN, list);
    if (text_starts(told, start) && cpuset_add_list(&pool, told + strlen(start)))
        cpuset_set_own(&pool);
    free(start);
    free(list);
}
