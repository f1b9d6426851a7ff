#include "base/topology.h"

#include <stdlib.h>
#include <string.h>

#include "base/file.h"

#define CPUS "/sys/devices/system/cpu"
#define NODES "/sys/devices/system/node"

char *sysfs_text(const char *root, const char *format, ...)
{
    struct buffer text = {0};
    char *name;
    FORMAT_INTO(name, format);
    char *path = text_format("%s%s", root, name);
    file_read(path, &text, 1 << 16);
    /* Some kernels put a NUL or a second newline after the newline. */
    text.size = strlen(buffer_text(&text));
    while (text.size && text.data[text.size - 1] == '\n')
        text.size--;
    free(path);
    free(name);
    return buffer_take(&text);
}

bool sysfs_cpus(const char *root, const char *stem, const char *list, const char *mask, struct cpuset *set)
{
    *set = (struct cpuset){0};
    char *listed = sysfs_text(root, "%s%s", stem, list),
         *masked = *listed ? NULL : sysfs_text(root, "%s%s", stem, mask);
    bool good = masked ? *masked && cpuset_add_mask(set, masked) : cpuset_add_list(set, listed);
    free(listed);
    free(masked);
    return good;
}

/* Adds the numbers of the entries such as cpu3 in a directory. */
static void list_numbered(const char *root, const char *directory, struct cpuset *numbers)
{
    struct strings names = {0};
    char *path = text_format("%s%s", root, directory);
    const char *prefix = text_base_name(directory);
    file_list(path, &names);
    for (uint32_t i = 0, number; i < names.count; i++)
        if (text_starts(names.items[i], prefix) &&
            text_number(names.items[i] + strlen(prefix), 0, MAX_CPUS, &number))
            cpuset_add(numbers, number);
    strings_free(&names);
    free(path);
}

static void list_online(const char *root, struct cpuset *online)
{
    struct cpuset present = {0};
    if (sysfs_cpus(root, CPUS "/online", "", "", online))
        return;
    list_numbered(root, CPUS, &present);
    FOR_EACH_CPU (number, &present) {
        char *state = sysfs_text(root, CPUS "/cpu%u/online", number);
        if (!text_equal(state, "0"))
            cpuset_add(online, number);
        free(state);
    }
}

/* The index of a CPU's data cache of that level, or the usual one if the kernel gives no levels. */
static uint32_t cache_index(const char *root, uint32_t cpu, enum level level)
{
    enum { MOST_CACHES = 6 };
    uint32_t wanted = LEVEL_CORE - level, found = wanted - (wanted == 1);
    for (uint32_t index = 0; index < MOST_CACHES; index++) {
        char *text = sysfs_text(root, CPUS "/cpu%u/cache/index%u/level", cpu, index);
        uint32_t number = (uint32_t)strtoul(text, NULL, 10);
        free(text);
        if (number == wanted)
            return index;
        found = number ? MOST_CACHES : found;
    }
    return found;
}

static int compare_cpus(const void *left, const void *right)
{
    const struct cpu *a = left, *b = right;
    for (int level = 0; level < LEVEL_THREAD; level++)
        if (a->object[level] != b->object[level])
            return a->object[level] < b->object[level] ? -1 : 1;
    return (int)(a->number - b->number);
}

/* Reads the CPUs that share the object with this one. `index` is that of a cache. */
static bool read_siblings(const char *root, uint32_t cpu, enum level level, uint32_t index,
                          struct cpuset *set)
{
    bool cache = level != LEVEL_SOCKET && level != LEVEL_CORE;
    char *stem =
        cache ? text_format(CPUS "/cpu%u/cache/index%u/shared_cpu", cpu, index)
              : text_format(CPUS "/cpu%u/topology/%s_siblings", cpu, level == LEVEL_CORE ? "thread" : "core");
    bool good = sysfs_cpus(root, stem, "_list", cache ? "_map" : "", set);
    free(stem);
    return good;
}

/*
 * For each CPU number, one more than its NUMA node's. A kernel without NUMA has one such node. Handed
 * over.
 */
static uint32_t *read_numa_nodes(const char *root)
{
    uint32_t *nodes = mem_new(MAX_CPUS, sizeof *nodes);
    struct cpuset present = {0}, cpus;
    list_numbered(root, NODES, &present);
    /* A GPU's memory is a node that repeats the CPUs of an earlier one. */
    FOR_EACH_CPU (node, &present) {
        char *stem = text_format(NODES "/node%u/cpu", node);
        sysfs_cpus(root, stem, "list", "map", &cpus);
        FOR_EACH_CPU (number, &cpus)
            nodes[number] = nodes[number] ? nodes[number] : node + 1;
        free(stem);
    }
    for (uint32_t number = 0, none = !cpuset_count(&present); none && number < MAX_CPUS; number++)
        nodes[number] = 1;
    return nodes;
}

/* One read for each object, not for each CPU. */
static void read_level(struct topology *topology, enum level level)
{
    /* For each CPU number, a mark that all CPUs of its object share; and for each mark, 1 + its object. */
    uint32_t *marks =
                 level == LEVEL_NUMA ? read_numa_nodes(topology->root) : mem_new(MAX_CPUS, sizeof *marks),
             *objects = mem_new(MAX_CPUS + 1, sizeof *objects);
    bool cache = level >= LEVEL_L3 && level <= LEVEL_L1;
    uint32_t index = cache ? cache_index(topology->root, topology->cpus->number, level) : 0;
    for (struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++) {
        struct cpuset set;
        if (!marks[cpu->number] && level != LEVEL_NUMA &&
            read_siblings(topology->root, cpu->number, level, index, &set)) {
            cpuset_add(&set, cpu->number);
            FOR_EACH_CPU (number, &set)
                marks[number] = marks[number] ? marks[number] : cpu->number + 1;
        }
        uint32_t mark = marks[cpu->number];
        if (mark && !objects[mark])
            objects[mark] = ++topology->objects[level];
        cpu->object[level] = mark ? objects[mark] - 1 : NO_OBJECT;
    }
    free(objects);
    free(marks);
    /* The next level is then numbered in the order of this one. */
    qsort(topology->cpus, topology->count, sizeof *topology->cpus, compare_cpus);
}

struct topology topology_read(const char *root)
{
    struct topology topology = {root, .objects[LEVEL_MACHINE] = 1};
    struct cpuset usable;
    if (*root)
        list_online(root, &usable);
    else
        cpuset_get_own(&usable);
    FOR_EACH_CPU (number, &usable)
        *APPEND(topology.cpus, topology.count) = (struct cpu){.number = number};
    for (enum level level = LEVEL_SOCKET; topology.count && level < LEVEL_THREAD; level++)
        read_level(&topology, level);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < topology.count; i++) {
        struct cpu cpu = topology.cpus[i];
        cpu.object[LEVEL_THREAD] = kept;
        if (cpu.object[LEVEL_SOCKET] != NO_OBJECT && cpu.object[LEVEL_CORE] != NO_OBJECT)
            topology.cpus[kept++] = cpu;
    }
    topology.count = topology.objects[LEVEL_THREAD] = kept;
    return topology;
}

char *topology_locality(const struct topology *topology, const struct cpuset *cpus)
{
    static const struct {
        char label[3];
        uint8_t level;
    } parts[] = {{"SK", LEVEL_SOCKET}, {"L3", LEVEL_L3},     {"L2", LEVEL_L2},  {"L1", LEVEL_L1},
                 {"CR", LEVEL_CORE},   {"HT", LEVEL_THREAD}, {"NM", LEVEL_NUMA}};
    struct buffer text = {0};
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct cpuset objects = {0};
        for (const struct cpu *cpu = topology->cpus; cpu < topology->cpus + topology->count; cpu++)
            if (cpuset_has(cpus, cpu->number))
                cpuset_add(&objects, cpu->object[parts[i].level]);
        char *list = cpuset_list(&objects);
        if (*list)
            put_format(&text, "%s%s%s", text.size ? ":" : "", parts[i].label, list);
        free(list);
    }
    return buffer_take(&text);
}

void topology_find_slow(const struct topology *topology, struct cpuset *slow)
{
    /* Cores of one kind differ by a few percent, as some are chosen to boost higher. */
    enum { FAST_PERCENT = 85 };
    static const char *const files[] = {"cpu_capacity", "cpufreq/cpuinfo_max_freq"};
    uint64_t *speeds = mem_new(topology->count, sizeof *speeds);
    for (size_t file = 0; file < COUNT(files) && !cpuset_count(slow); file++) {
        uint64_t fastest = 0;
        for (uint32_t i = 0; i < topology->count; i++) {
            char *text = sysfs_text(topology->root, CPUS "/cpu%u/%s", topology->cpus[i].number, files[file]);
            speeds[i] = strtoul(text, NULL, 10);
            fastest = GREATER(fastest, speeds[i]);
            free(text);
        }
        for (uint32_t i = 0; i < topology->count; i++)
            if (speeds[i] * 100 < fastest * FAST_PERCENT)
                cpuset_add(slow, topology->cpus[i].number);
    }
    free(speeds);
}
