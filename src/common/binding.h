/*
 * Shares out one node's CPUs and GPUs among its ranks, by a struct binding. A node does this for itself, and
 * the launcher for --dry-run.
 */
#ifndef COMMON_BINDING_H
#define COMMON_BINDING_H

#include "mpilite.h"

struct node_ranks {
    const struct host *host;
    const uint32_t *ranks; /* of the command line that run there, ascending */
    uint32_t rank_count;
    uint32_t count;            /* with the spawned ones, which come after them */
    const struct strings *env; /* of the ranks, which may name the GPUs that they can use */
};

struct bindings {
    /*
     * For each rank, lists such as "0-1,16-17" and "2,3". They are "" for one that is not bound or has
     * none.
     */
    struct strings cpus, gpus;
    const char *gpu_variable, *gpu_inner_variable; /* for these and the next, see struct gpus */
    bool gpus_by_bus;
    bool gpus_shared;
    char *problem; /* or NULL */
    bool refused;  /* the problem is more than a warning, and the ranks must not start */
};

/* Whether the user has asked for CPUs or GPUs. */
bool binding_is_wanted(const struct binding *binding);
struct bindings bindings_make(const struct binding *binding, const struct topology *topology,
                              const struct node_ranks *node);
void bindings_free(struct bindings *bindings);

/* What placement needs to know of a host. Both numbers are at least 1, unless it is not known yet. */
struct hardware {
    uint32_t cpus;    /* objects of the grain that ranks may use */
    uint32_t objects; /* of the level `map`, among those */
};

/*
 * Adds what a queued job holds, as struct host lists it, among `count` CPUs or GPUs. A number past the last
 * goes round again. Returns whether that may make the job share one with the others.
 */
bool binding_add_held(struct cpuset *held, const char *list, const char *others_list, uint32_t count);

struct hardware binding_measure(const struct binding *binding, const struct topology *topology);

/*
 * Adds the CPUs that a rank file means by 0-3,5 (cores), 1:0-2 (cores of socket 1), 1:0:1 (a thread) or
 * 0:*;1:0. Returns false if the text is malformed or, given a topology, names what that lacks.
 */
bool binding_read_slot(const char *slot, const struct topology *topology, enum level grain,
                       struct cpuset *cpus);

#endif
