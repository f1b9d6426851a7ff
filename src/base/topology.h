/*
 * A machine's sockets, NUMA nodes, caches, cores and hardware threads, from /sys. Objects are numbered as
 * hwloc's logical indices are. A `root` is "" for this machine, or a directory with another's sys and proc.
 */
#ifndef BASE_TOPOLOGY_H
#define BASE_TOPOLOGY_H

#include "base/cpuset.h"

enum level {
    LEVEL_MACHINE,
    LEVEL_SOCKET,
    LEVEL_NUMA,
    LEVEL_L3,
    LEVEL_L2,
    LEVEL_L1,
    LEVEL_CORE,
    LEVEL_THREAD,
    LEVELS
};

#define NO_OBJECT UINT32_MAX

struct cpu {
    uint32_t number;
    uint32_t object[LEVELS]; /* NO_OBJECT where the kernel tells of none */
};

struct topology {
    const char *root;
    struct cpu *cpus; /* neighbours in the machine are neighbours here */
    uint32_t count;
    uint32_t objects[LEVELS];
};

/*
 * The CPUs that this process may use; in another root, all that are online. With no cores or sockets to be
 * read, it has no CPU. The root is borrowed, and the caller frees `cpus`.
 */
struct topology topology_read(const char *root);
/* For PMIx, the objects that hold these CPUs: SK0:L30:L21:L11:CR1:HT1:NM0. Handed over. */
char *topology_locality(const struct topology *topology, const struct cpuset *cpus);
/* Adds the CPUs that are much slower than the fastest, as on a hybrid processor. */
void topology_find_slow(const struct topology *topology, struct cpuset *slow);

/* These read the file at root + path. The first hands over its text, less the final newlines, or "". */
char *sysfs_text(const char *root, const char *format, ...) PRINTF(2, 3);
/* Old kernels have only the mask, in the file whose name ends in `mask` in place of `list`. */
bool sysfs_cpus(const char *root, const char *stem, const char *list, const char *mask, struct cpuset *set);

#endif
