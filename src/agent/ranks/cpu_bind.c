#include "agent/ranks/cpu_bind.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

enum level { SOCKET, L3, L2, L1, CORE, THREAD, NUMA, LEVELS };

/* In the order of a PMIx locality string. Each file lists the CPUs that share the object. */
static const struct {
    const char *label, *file;
} levels[LEVELS] = {
    [SOCKET] = {"SK", "topology/core_siblings_list"},
    [L3] = {"L3", "cache/index3/shared_cpu_list"},
    [L2] = {"L2", "cache/index2/shared_cpu_list"},
    [L1] = {"L1", "cache/index0/shared_cpu_list"},
    [CORE] = {"CR", "topology/thread_siblings_list"},
    [THREAD] = {"HT", NULL},
    [NUMA] = {"NM", NULL},
};

struct cpu {
    int number;
    int object[LEVELS]; /* counted from 0 over the allowed CPUs; -1 where the kernel tells of none */
};

struct topology {
    struct cpu *cpus; /* the allowed ones; neighbours in the machine are neighbours here */
    uint32_t count;
    int objects[LEVELS];
};

/* Reads a list such as 0-3,8, and frees the path. */
static bool read_list(char *path, cpu_set_t *set)
{
    struct buffer text = {0};
    bool good = file_read(path, &text, 1 << 16);
    CPU_ZERO(set);
    for (char *at = buffer_text(&text); good && *at >= '0' && *at <= '9'; at += *at == ',') {
        unsigned long first = strtoul(at, &at, 10), last = *at == '-' ? strtoul(at + 1, &at, 10) : first;
        for (; first <= last && first < CPU_SETSIZE; first++)
            CPU_SET(first, set);
    }
    buffer_free(&text);
    free(path);
    return good;
}

/* Makes an object of those CPUs in `set` that have none yet. */
static void add_object(struct topology *topology, enum level level, const cpu_set_t *set)
{
    bool any = false;
    for (struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++)
        if (cpu->object[level] < 0 && CPU_ISSET((size_t)cpu->number, set)) {
            cpu->object[level] = topology->objects[level];
            any = true;
        }
    topology->objects[level] += any;
}

static int compare(const void *left, const void *right)
{
    const struct cpu *a = left, *b = right;
    for (int level = 0; level <= CORE; level++)
        if (a->object[level] != b->object[level])
            return a->object[level] - b->object[level];
    return a->number - b->number;
}

/* One read for each object, not for each CPU. Returns whether every CPU has one. */
static bool read_level(struct topology *topology, const char *root, enum level level)
{
    for (uint32_t i = 0; i < topology->count; i++) {
        cpu_set_t set;
        int number = topology->cpus[i].number;
        if (topology->cpus[i].object[level] >= 0)
            continue;
        if (!read_list(text_format("%s/devices/system/cpu/cpu%d/%s", root, number, levels[level].file), &set))
            return false;
        CPU_SET((size_t)number, &set);
        add_object(topology, level, &set);
    }
    /* The next level is then numbered in the order of this one. */
    qsort(topology->cpus, topology->count, sizeof *topology->cpus, compare);
    return true;
}

static void read_numa(struct topology *topology, const char *root, const cpu_set_t *allowed)
{
    cpu_set_t nodes, set;
    read_list(text_format("%s/devices/system/node/online", root), &nodes);
    for (size_t node = 0; node < CPU_SETSIZE; node++)
        if (CPU_ISSET(node, &nodes) &&
            read_list(text_format("%s/devices/system/node/node%zu/cpulist", root, node), &set))
            add_object(topology, NUMA, &set);
    add_object(topology, NUMA, allowed); /* a kernel without NUMA has one such node */
}

struct topology *topology_read(const char *root, const cpu_set_t *allowed)
{
    struct topology *topology = mem_new(1, sizeof *topology);
    for (int number = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET((size_t)number, allowed)) {
            struct cpu *cpu = APPEND(topology->cpus, topology->count);
            memset(cpu->object, -1, sizeof cpu->object);
            cpu->number = number;
        }
    for (enum level level = 0; level <= CORE; level++)
        if (!topology->count || (!read_level(topology, root, level) && (level == SOCKET || level == CORE))) {
            topology_free(topology);
            return NULL;
        }
    for (uint32_t i = 0; i < topology->count; i++)
        topology->cpus[i].object[THREAD] = topology->objects[THREAD]++;
    read_numa(topology, root, allowed);
    return topology;
}

void topology_free(struct topology *topology)
{
    if (topology)
        free(topology->cpus);
    free(topology);
}

static void put_list(struct buffer *out, const cpu_set_t *set)
{
    uint32_t *numbers = NULL;
    size_t count = 0;
    for (uint32_t number = 0; number < CPU_SETSIZE; number++)
        if (CPU_ISSET(number, set))
            *APPEND(numbers, count) = number;
    put_runs(out, numbers, count, SIZE_MAX);
    free(numbers);
}

struct binding binding_for(const struct topology *topology, enum bind_unit unit, uint32_t width,
                           uint32_t index)
{
    static const enum level unit_levels[] = {[BIND_NONE] = THREAD,
                                             [BIND_HWTHREAD] = THREAD,
                                             [BIND_CORE] = CORE,
                                             [BIND_SOCKET] = SOCKET,
                                             [BIND_NUMA] = NUMA};
    uint32_t units = (uint32_t)topology->objects[unit_levels[unit]];
    uint32_t first = (uint32_t)((uint64_t)index * width % units);
    struct binding binding = {0};
    cpu_set_t objects[LEVELS] = {0};
    for (const struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++) {
        if (unit != BIND_NONE && ((uint32_t)cpu->object[unit_levels[unit]] + units - first) % units >= width)
            continue;
        CPU_SET((size_t)cpu->number, &binding.cpus);
        for (int level = 0; level < LEVELS; level++)
            if (cpu->object[level] >= 0)
                CPU_SET((size_t)cpu->object[level], &objects[level]);
    }
    struct buffer text = {0};
    put_list(&text, &binding.cpus);
    binding.list = buffer_take(&text);
    for (int level = 0; level < LEVELS; level++)
        if (CPU_COUNT(&objects[level])) {
            put_format(&text, "%s%s", text.size ? ":" : "", levels[level].label);
            put_list(&text, &objects[level]);
        }
    binding.locality = buffer_take(&text);
    return binding;
}

void binding_free(struct binding *binding)
{
    free(binding->list);
    free(binding->locality);
    binding->list = binding->locality = NULL;
}
