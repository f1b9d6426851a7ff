/* Joins what the options for mapping, ranking and binding have said into the plan's rules, as Open MPI 5
 * does. */
#include <stdlib.h>

#include "cli/request.h"

/* A job that only names a mapping, a width or a set of cores is bound to what it names. */
static void imply_unit(struct binding *binding, const struct mapping *mapping, bool has_width)
{
    binding->bound = has_width || mapping->level || binding->cpu_set;
    binding->unit = has_width ? binding->grain : mapping->level;
    binding->optional = !has_width && !binding->cpu_set;
}

/* Each listed core is one rank's, in the order of the list. */
static void pin_in_order(struct binding *binding)
{
    struct strings ranges = {0};
    strings_split(&ranges, binding->cpu_set, ",");
    for (uint32_t i = 0; i < ranges.count && binding->pins.count < MAX_CPUS; i++) {
        struct cpuset cores = {0};
        cpuset_add_list(&cores, ranges.items[i]);
        FOR_EACH_CPU (core, &cores)
            strings_add_format(&binding->pins, "%u", core);
    }
    binding->pin_kind = PINS_CORES;
    strings_free(&ranges);
}

static void settle_binding(struct request *request, uint32_t width)
{
    struct binding *binding = &request->plan.settings.binding;
    const struct mapping *mapping = &request->mapping;
    struct bind_wish *wish = &request->bind;
    bool threads = request->hardware_threads || mapping->threads || mapping->level == LEVEL_THREAD ||
                   wish->unit == LEVEL_THREAD;
    /* Hydra's socket:2 counts in sockets. */
    binding->grain = wish->width && wish->unit ? wish->unit : threads ? LEVEL_THREAD : LEVEL_CORE;
    binding->width = wish->even ? 0 : wish->width ? wish->width : GREATER(width, 1);
    binding->cpu_set = (char *)(mapping->cpu_set ? mapping->cpu_set : request->cpu_set);
    binding->bound = wish->kind == BIND_UNIT;
    binding->unit = wish->unit;
    binding->pins = wish->pins;
    wish->pins = (struct strings){0};
    if (wish->kind == BIND_UNSAID)
        imply_unit(binding, mapping, width);
    if ((mapping->ordered || wish->ordered) && binding->cpu_set && !binding->pins.count)
        pin_in_order(binding);
    binding->optional &= !request->plan.queue;
    binding->even_shares = wish->kind == BIND_UNSAID && !binding->bound && mapping->policy != MAP_RANK_FILE;

    binding->map = mapping->policy               ? mapping->level
                   : wish->unit < binding->grain ? wish->unit
                                                 : LEVEL_MACHINE;
    binding->per_object = mapping->level ? mapping->per_object : 0;
    if (!binding->per_object && binding->map >= LEVEL_CORE && binding->width != 1)
        binding->map = LEVEL_MACHINE;
    /* With --bind-to alone, the ranks take the objects in turn, as they do under Hydra. */
    enum ranking ranking = request->ranking   ? request->ranking
                           : !mapping->policy ? RANKING_SLOT
                           : mapping->span    ? RANKING_SPAN
                                              : RANKING_FILL;
    binding->order = !binding->map || ranking < RANKING_FILL ? RANK_AS_MAPPED
                     : ranking == RANKING_FILL               ? RANK_FILL
                                                             : RANK_SPAN;
    binding->fast_first = request->plan.settings.threads;
    binding->sharing = wish->overload              ? SHARING_ALLOWED
                       : request->no_oversubscribe ? SHARING_REFUSED
                                                   : SHARING_WARNED;
}

static void settle_layout(struct request *request, uint32_t width)
{
    static const enum deal deals[] = {[RANKING_SLOT] = DEAL_ALL,
                                      [RANKING_NODE] = DEAL_ONE,
                                      [RANKING_FILL] = DEAL_ALL,
                                      [RANKING_SPAN] = DEAL_OBJECTS};
    const struct mapping *mapping = &request->mapping;
    struct layout *layout = request->plan.layout = mem_new(1, sizeof *layout);
    layout->no_oversubscribe = request->no_oversubscribe;
    layout->mapping = mapping->policy == MAP_NODE       ? DEAL_ONE
                      : mapping->span && mapping->level ? DEAL_OBJECTS
                                                        : DEAL_LINES;
    layout->ranking = mapping->policy == MAP_RANK_FILE ? DEAL_LINES : deals[request->ranking];
    layout->per_object = mapping->level ? mapping->per_object : 0;
    layout->per_node = layout->per_object ? MAX_SLOTS : request->per_node;
    layout->width = GREATER(width, 1);
}

static const char *conflict(const struct request *request, uint32_t width)
{
    const struct mapping *mapping = &request->mapping;
    const struct binding *binding = &request->plan.settings.binding;
    bool file = mapping->policy == MAP_RANK_FILE;
    if (request->plan.settings.threads && width != request->plan.settings.threads)
        return "--threads gives each rank its cores, so leave out PE=N or --cpus-per-proc";
    if (file ? request->per_node || request->ranking || binding->cpu_set || binding->pins.count
             : request->rank_file_replaced)
        return "a rank file places and binds each rank, so leave out -ppn, --map-by, --rank-by and other "
               "lists of CPUs";
    if (binding->per_object && request->per_node)
        return "-ppn cannot be combined with ppr:N:OBJECT";
    if (binding->cpu_set && (!binding->bound || (binding->pins.count && binding->pin_kind == PINS_CPUS)))
        return "--cpu-set cannot be combined with --bind-to none or with a list of CPUs for each rank";
    if (request->plan.queue && (file || binding->cpu_set || binding->pins.count || binding->per_object))
        return "under --queue a job's CPUs follow its slots, so leave out the rank file, the list of CPUs or "
               "ppr:N:OBJECT; or set MPILITE_QUEUE=0";
    if (request->plan.topology && !request->plan.dry_run)
        return "--topology needs --dry-run";
    return NULL;
}

char *placement_settle(struct request *request)
{
    uint32_t width = request->mapping.width   ? request->mapping.width
                     : request->cpus_per_rank ? request->cpus_per_rank
                                              : request->plan.settings.threads;
    settle_binding(request, width);
    settle_layout(request, width);
    if (request->mapping.policy == MAP_SEQUENCE && request->mapping.file)
        request->hostfile = request->mapping.file;
    const char *problem = conflict(request, width);
    return problem ? text_copy(problem) : NULL;
}
