/* The type of CPU that an ELF file is for, beside the names that uname -m gives. */
#ifndef BASE_CPU_TYPE_H
#define BASE_CPU_TYPE_H

#include <stdbool.h>
#include <stdint.h>

struct cpu_type {
    uint16_t machine; /* as in the ELF header */
    bool wide;
};

const char *cpu_type_name(struct cpu_type type);
/* False if such a program is sure not to run on the CPU with this name. */
bool cpu_type_runs_on(struct cpu_type type, const char *cpu);

#endif
