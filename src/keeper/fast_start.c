#include "keeper/fast_start.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/pattern.h"

enum device { FABRIC, GPU, KERNEL_COPY, DEVICE_COUNT };

/* Any path that fits shows such a device. A driver may make its files in /dev only when it is first used. */
static const char *const signs[] = {
    /* InfiniBand, RoCE, iWARP, EFA, usNIC, Omni-Path, TrueScale, Slingshot and Aries */
    [FABRIC] = "/sys/class/infiniband/* /sys/class/cxi/* /dev/infiniband/uverbs* /dev/hfi1* /dev/ipath* "
               "/dev/cxi* /dev/kgni*",
    /* NVIDIA, Jetson, AMD, WSL's, Gaudi, Neuron and Intel */
    [GPU] = "/sys/module/nvidia /dev/nvidia* /dev/nvmap /dev/kfd /dev/dxg /dev/accel/* /dev/neuron* "
            "/sys/bus/pci/drivers/i915/*:* /sys/bus/pci/drivers/xe/*:*",
    [KERNEL_COPY] = "/dev/xpmem /dev/knem",
};

enum variable { BTL, MTL, MEM_EVENTS, PROVIDERS, VARIABLE_COUNT };

#define NAMES_OFI "OMPI_MCA_*_ofi_* FI_PROVIDER=*"

/*
 * What is skipped, unless the node has one of `devices` or a setting fits a pattern of `wanted_by`. Some of
 * these can run without their hardware, but only if they are asked to.
 */
static const struct {
    enum variable variable;
    const char *words;
    unsigned devices;
    const char *wanted_by;
} skips[] = {
    /* To ask libfabric starts every provider, and some sleep as they start or close. */
    {BTL, "ofi", 1 << FABRIC, NAMES_OFI},
    {BTL, "usnic", 1 << FABRIC, "OMPI_MCA_*btl_usnic_*"},
    {BTL, "openib", 1 << FABRIC, "OMPI_MCA_*btl_openib_*"},
    {BTL, "uct", 1 << FABRIC, "OMPI_MCA_*btl_uct_*"},
    {MTL, "ofi", 1 << FABRIC, NAMES_OFI},
    /* PSM and PSM2 time the CPU's clock as they are loaded. */
    {MTL, "psm,psm2", 1 << FABRIC, "OMPI_MCA_*mtl_psm* PSM_DEVICES=* PSM2_DEVICES=*"},
    /* UCX patches libc to learn when memory is unmapped, which only matters if a device has registered it. */
    {MEM_EVENTS, "n", 1 << FABRIC | 1 << GPU | 1 << KERNEL_COPY,
     "UCX_RCACHE_ENABLE=* UCX_MEMTYPE_CACHE=y* UCX_MEMTYPE_CACHE=t* UCX_MEMTYPE_CACHE=1"},
    {PROVIDERS, "psmx2", 1 << FABRIC, "*_PROVIDER=*psm2* PSM2_DEVICES=*"},
    /* Intel's build of PSM3 looks only for RDMA adapters, unless PSM3_HAL names sockets. */
    {PROVIDERS, "psm3", 1 << FABRIC, "*_PROVIDER=*psm3* PSM3_*"},
    {PROVIDERS, "efa,mlx,verbs", 1 << FABRIC, "*_PROVIDER=*efa* *_PROVIDER=*mlx* *_PROVIDER=*verbs*"},
};

struct making {
    const struct mpi_config *config;
    const char *name, *scratch;
    struct strings skipped;
};

/* Each returns the variable's value, or NULL to leave it unset. */
typedef char *maker(const struct making *making);

static char *plain_value(const struct making *making)
{
    return text_copy(making->skipped.items[0]);
}

/*
 * A variable hides the files' value, so it must repeat what they exclude. Any other value is left in
 * force.
 */
static char *exclusion_list(const struct making *making)
{
    const char *before = strings_value(&making->config->files, making->name);
    before = before && *before ? before : "^";
    if (*before != '^' || before[1 + strspn(before + 1, "abcdefghijklmnopqrstuvwxyz0123456789_,")])
        return NULL;
    struct strings all = {0};
    strings_split(&all, before + 1, ",");
    uint32_t theirs = all.count;
    for (uint32_t i = 0; i < making->skipped.count; i++)
        if (!strings_have(&all, making->skipped.items[i]))
            strings_add(&all, making->skipped.items[i]);
    char *list = strings_join(&all, ","), *value = all.count > theirs ? text_format("^%s", list) : NULL;
    free(list);
    strings_free(&all);
    return value;
}

static bool is_skipped_provider(const struct making *making, const char *file)
{
    for (uint32_t i = 0; i < making->skipped.count; i++)
        if (text_starts(file, "lib") && text_starts(file + strlen("lib"), making->skipped.items[i]))
            return true;
    return false;
}

/* libfabric loads every provider that it finds, even one that is not wanted. So it is shown only the rest. */
static char *provider_directory(const struct making *making)
{
    static unsigned made;
    if (strings_value(&making->config->files, making->name))
        return NULL;
    struct strings places = {0}, providers = {0};
    const char *path = strings_value(making->config->env, making->name);
    strings_split(&places, path ? path : making->config->directories[PART_INTEL_OFI], path ? ":" : "");
    for (uint32_t i = 0; i < places.count; i++)
        pattern_find_paths(&providers, "%s/lib*-fi.so", places.items[i]);
    strings_free(&places);
    char *directory = text_format("%s/providers-%u", making->scratch, made++);
    bool done = *making->scratch && providers.count && file_mkdir(directory, 0700) == 0;
    for (uint32_t i = 0; done && i < providers.count; i++) {
        const char *file = text_base_name(providers.items[i]);
        char *target = file_realpath(providers.items[i]), *link = text_format("%s/%s", directory, file);
        done = is_skipped_provider(making, file) ||
               (target && (file_symlink(target, link) == 0 || errno == EEXIST));
        free(target);
        free(link);
    }
    strings_free(&providers);
    if (done)
        return directory;
    free(directory);
    return NULL;
}

/* A variable is never set if the user has set it, or if a setting fits a pattern of `gives_way_to`. */
static const struct {
    const char *name;
    enum mpi_part part;
    maker *make;
    const char *gives_way_to;
} variables[] = {
    [BTL] = {"OMPI_MCA_btl", PART_OPEN_MPI, exclusion_list, "OMPI_MCA_opal_btl=*"},
    /* The cm PML cannot run without an MTL. */
    [MTL] = {"OMPI_MCA_mtl", PART_OPEN_MPI, exclusion_list, "OMPI_MCA_ompi_mtl=* OMPI_MCA_*pml=*cm*"},
    [MEM_EVENTS] = {"UCX_MEM_EVENTS", PART_UCX, plain_value, "UCX_MEM_*"},
    [PROVIDERS] = {"FI_PROVIDER_PATH", PART_INTEL_OFI, provider_directory, "I_MPI_OFI_LIBRARY*"},
};

/* For each kind of device, a path that shows it, or NULL. */
static void find_devices(char *found[DEVICE_COUNT])
{
    for (size_t device = 0; device < DEVICE_COUNT; device++) {
        struct strings patterns = {0}, paths = {0};
        strings_split(&patterns, signs[device], " ");
        for (uint32_t i = 0; i < patterns.count && !paths.count; i++)
            pattern_find_paths(&paths, "%s", patterns.items[i]);
        found[device] = paths.count ? text_copy(paths.items[0]) : NULL;
        strings_free(&paths);
        strings_free(&patterns);
    }
}

/* Takes the reason over. */
static void add_reason(struct strings *reasons, char *reason)
{
    if (!strings_have(reasons, reason))
        strings_add(reasons, reason);
    free(reason);
}

static void find_skips(struct making *making, enum variable variable, char *const devices[DEVICE_COUNT],
                       struct strings *reasons)
{
    for (size_t i = 0; i < COUNT(skips); i++) {
        if (skips[i].variable != variable)
            continue;
        const char *device = NULL, *setting = mpi_config_match(making->config, skips[i].wanted_by);
        for (size_t kind = 0; kind < DEVICE_COUNT && !device; kind++)
            device = skips[i].devices >> kind & 1 ? devices[kind] : NULL;
        if (device || setting)
            add_reason(reasons, text_format(device ? "there is %s" : "%s is set", device ? device : setting));
        else
            strings_split(&making->skipped, skips[i].words, ",");
    }
}

/*
 * Intel's activation script starts FI_PROVIDER_PATH with $I_MPI_ROOT/lib, which is no choice of the
 * user's.
 */
static bool is_set_by_user(const struct mpi_config *config, enum variable variable)
{
    const char *value = strings_value(config->env, variables[variable].name);
    const char *root = strings_value(config->env, "I_MPI_ROOT");
    if (variable != PROVIDERS || !value || !root || !text_starts(value, root))
        return value;
    value += strlen(root);
    return !text_equal(value, "/lib") && !text_starts(value, "/lib:");
}

static void choose(const struct mpi_config *config, enum variable variable, struct making *making,
                   char *const devices[DEVICE_COUNT], struct strings *added, struct strings *reasons)
{
    const char *name = variables[variable].name, *doubt = config->doubts[variables[variable].part];
    const char *setting = mpi_config_match(config, variables[variable].gives_way_to);
    if (doubt)
        add_reason(reasons, text_copy(doubt));
    else if (setting || is_set_by_user(config, variable))
        add_reason(reasons, text_format("%s is set", setting ? setting : name));
    else
        find_skips(making, variable, devices, reasons);
    char *value = making->skipped.count ? variables[variable].make(making) : NULL;
    if (value)
        strings_add_format(added, "%s=%s", name, value);
    else if (making->skipped.count && strings_value(&config->files, name))
        add_reason(reasons,
                   text_format("a settings file has %s=%s", name, strings_value(&config->files, name)));
    free(value);
}

void fast_start_choose(const struct mpi_config *config, const char *scratch, struct strings *added,
                       struct strings *reasons)
{
    /*
     * hwloc's plug-in asks ports 6000 to 6009 for X servers, and waits for ever if another program, such as
     * TensorBoard, listens there. HWLOC_COMPONENTS=-gl would also make hwloc ignore HWLOC_XMLFILE.
     */
    if (!mpi_config_match(config, "HWLOC_PLUGINS_BLACKLIST=* HWLOC_COMPONENTS=*"))
        strings_add(added, "HWLOC_PLUGINS_BLACKLIST=hwloc_gl");
    bool any = false;
    for (size_t part = 0; part < PART_COUNT; part++)
        any |= config->directories[part] != NULL;
    if (!any)
        return;
    if (file_access("/sys/class", R_OK) < 0) {
        strings_add(reasons, "without /sys, devices cannot be seen");
        return;
    }
    char *devices[DEVICE_COUNT];
    find_devices(devices);
    for (enum variable variable = 0; variable < VARIABLE_COUNT; variable++) {
        struct making making = {config, variables[variable].name, scratch, {0}};
        if (config->directories[variables[variable].part])
            choose(config, variable, &making, devices, added, reasons);
        strings_free(&making.skipped);
    }
    for (size_t i = 0; i < DEVICE_COUNT; i++)
        free(devices[i]);
}
