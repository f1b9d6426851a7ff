/* A machine's NVIDIA or AMD GPUs, from /proc and /sys. No vendor's library is asked. */
#ifndef BASE_GPUS_H
#define BASE_GPUS_H

#include "base/cpuset.h"

struct gpu {
    char *name;         /* as `variable` takes it: an index or a UUID */
    struct cpuset near; /* the CPUs on its side of the machine; none if that is not known */
};

struct gpus {
    struct gpu *items;
    uint32_t count;
    const char *variable; /* that tells a program which of them to use */
    /* One that is set and counts within that choice, so it must now name all of it. Or NULL. */
    const char *inner_variable;
    bool by_bus;   /* the names are indices in PCI order, which is not CUDA's unless it is told so */
    char *problem; /* why there are none, if that is known; else NULL */
};

/*
 * Those that a program may use with these NAME=VALUE entries. For `root`, see base/topology.h. A
 * machine with both makes counts as NVIDIA's.
 */
struct gpus gpus_read(const char *root, const struct strings *env);
void gpus_free(struct gpus *gpus);

#endif
