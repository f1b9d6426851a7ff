#include "base/cpu_type.h"

#include "base/linux.h"
#include "base/text.h"

/* The first row whose name starts uname's counts. A 64-bit CPU may also run programs of its `narrow` kin. */
static const struct {
    const char *name;
    bool wide;
    uint16_t machine, narrow;
} cpus[] = {
    {"x86_64", true, EM_X86_64, EM_386},
    {"i386", false, EM_386, 0},
    {"i586", false, EM_386, 0},
    {"i686", false, EM_386, 0},
    {"aarch64", true, EM_AARCH64, EM_ARM},
    {"arm", false, EM_ARM, 0},
    {"riscv64", true, EM_RISCV, EM_RISCV},
    {"riscv32", false, EM_RISCV, 0},
    {"ppc64", true, EM_PPC64, EM_PPC},
    {"ppc", false, EM_PPC, 0},
    {"mips64", true, EM_MIPS, EM_MIPS},
    {"mips", false, EM_MIPS, 0},
    {"s390x", true, EM_S390, EM_S390},
};

const char *cpu_type_name(struct cpu_type type)
{
    for (size_t i = 0; i < COUNT(cpus); i++)
        if (cpus[i].machine == type.machine && cpus[i].wide == type.wide)
            return cpus[i].name;
    return "another type of CPU";
}

bool cpu_type_runs_on(struct cpu_type type, const char *cpu)
{
    for (size_t i = 0; i < COUNT(cpus); i++)
        if (text_starts(cpu, cpus[i].name))
            return type.wide ? cpus[i].wide && type.machine == cpus[i].machine
                             : type.machine == cpus[i].machine || type.machine == cpus[i].narrow;
    return true;
}
