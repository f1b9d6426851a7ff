/* Binds ranks to the CPUs that the user has listed: in a rank file, or as for Hydra or Intel MPI. */
#include <stdlib.h>
#include <string.h>

#include "common/binding_cpus.h"

/* Keeps those of `cpus` whose object of that level, counted among them, is in the list. */
static bool narrow(const struct topology *topology, enum level level, const char *list, struct cpuset *cpus)
{
    struct cpuset wanted = {0}, kept = {0};
    if (text_equal(list, "*"))
        return true;
    if (!*list || !cpuset_add_list(&wanted, list))
        return false;
    uint32_t seen = 0, last = NO_OBJECT;
    for (uint32_t i = 0; topology && i < topology->count; i++) {
        const struct cpu *cpu = &topology->cpus[i];
        if (!cpuset_has(cpus, cpu->number))
            continue;
        seen += cpu->object[level] != last;
        last = cpu->object[level];
        if (cpuset_has(&wanted, seen - 1))
            cpuset_add(&kept, cpu->number);
    }
    *cpus = kept;
    return !topology || cpuset_next(&wanted, seen) == MAX_CPUS;
}

/*
 * Reads CORES, SOCKET:CORES or SOCKET:CORE:THREADS. Each number may have its letter before it, as in
 * S1:C0.
 */
static bool read_part(char *part, const struct topology *topology, enum level grain, struct cpuset *cpus)
{
    struct cpuset chosen = {0};
    for (uint32_t i = 0; topology && i < topology->count; i++)
        cpuset_add(&chosen, topology->cpus[i].number);
    bool good = true;
    for (int field = strchr(part, ':') || *part == 'S' || *part == 's' ? 0 : 1; part && good; field++) {
        char *list = strsep(&part, ":");
        enum level level = field == 0 ? LEVEL_SOCKET : field == 2 ? LEVEL_THREAD : part ? LEVEL_CORE : grain;
        good = field <= 2 && narrow(topology, level, list + (*list && strchr("SsCc", *list)), &chosen);
    }
    FOR_EACH_CPU (number, &chosen)
        cpuset_add(cpus, number);
    return good;
}

bool binding_read_slot(const char *slot, const struct topology *topology, enum level grain,
                       struct cpuset *cpus)
{
    char *copy = text_copy(slot);
    bool good = true;
    for (char *rest = copy; rest && good;)
        good = read_part(strsep(&rest, ";"), topology, grain, cpus);
    free(copy);
    return good;
}

static bool read_pin(const struct binding *binding, const struct topology *topology, const char *pin,
                     struct cpuset *cpus)
{
    if (binding->pin_kind != PINS_CPUS)
        return binding_read_slot(pin, topology, binding->grain, cpus);
    uint32_t found = 0;
    cpuset_add_list(cpus, pin);
    for (uint32_t i = 0; i < topology->count; i++)
        found += cpuset_has(cpus, topology->cpus[i].number);
    return found == cpuset_count(cpus);
}

/* A rank file says nothing of spawned ranks, and a node's list starts again when it runs out. */
static const char *pin_of(const struct binding *binding, const struct node_ranks *node, uint32_t index)
{
    if (binding->pin_kind != PINS_FILE)
        return binding->pins.items[index % binding->pins.count];
    return index < node->rank_count && node->ranks[index] < binding->pins.count
               ? binding->pins.items[node->ranks[index]]
               : "";
}

static uint32_t count_grains(const struct topology *topology, enum level grain, const struct cpuset *cpus)
{
    struct cpuset grains = {0};
    for (uint32_t i = 0; i < topology->count; i++)
        if (cpuset_has(cpus, topology->cpus[i].number))
            cpuset_add(&grains, topology->cpus[i].object[grain]);
    return cpuset_count(&grains);
}

void cpu_pin_ranks(const struct binding *binding, const struct topology *topology,
                   const struct node_ranks *node, struct bindings *result)
{
    /* For each CPU, 1 + the first rank that has it; and for each rank, how many have just its CPUs. */
    uint32_t *owners = mem_new(MAX_CPUS, sizeof *owners), *alike = mem_new(node->count, sizeof *alike);
    uint32_t shared = MAX_CPUS;
    enum level grain = binding->pin_kind == PINS_CPUS ? LEVEL_THREAD : binding->grain;
    for (uint32_t index = 0; index < node->count; index++) {
        struct cpuset cpus = {0};
        const char *pin = pin_of(binding, node, index);
        if (*pin && !read_pin(binding, topology, pin, &cpus))
            bindings_refuse(result, text_format("the job may use no %s%s on this host, where it has %u "
                                                "socket(s), %u core(s) and %u CPU(s)",
                                                binding->pin_kind == PINS_CPUS ? "CPU " : "slot=", pin,
                                                topology->objects[LEVEL_SOCKET],
                                                topology->objects[LEVEL_CORE], topology->count));
        strings_take(&result->cpus, cpuset_list(&cpus));
        /* Ranks with one list, such as a whole socket, share no CPU while it has one for each. */
        uint32_t first = cpuset_next(&cpus, 0), room = count_grains(topology, grain, &cpus);
        FOR_EACH_CPU (number, &cpus) {
            owners[number] = owners[number] ? owners[number] : index + 1;
            uint32_t owner = owners[number] - 1;
            if (!text_equal(result->cpus.items[owner], result->cpus.items[index]) ||
                (number == first && ++alike[owner] > room))
                shared = LESSER(shared, number);
        }
    }
    if (shared < MAX_CPUS)
        bindings_share(binding, result, text_format("ranks share CPU %u", shared));
    free(alike);
    free(owners);
}
