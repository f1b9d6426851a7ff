#include "base/gpus.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/topology.h"

#define NVIDIA_GPUS "/proc/driver/nvidia/gpus"
#define AMD_NODES "/sys/class/kfd/kfd/topology/nodes"
#define PCI_DEVICES "/sys/bus/pci/devices"

/* PCI addresses have a fixed width, and plain numbers have no leading zeros. */
static int compare_names(const void *left, const void *right)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    return strlen(a) != strlen(b) ? (int)strlen(a) - (int)strlen(b) : strcmp(a, b);
}

static struct strings list_sorted(const char *root, const char *directory)
{
    struct strings names = {0};
    char *path = text_format("%s%s", root, directory);
    if (file_list(path, &names) && names.count)
        qsort(names.items, names.count, sizeof *names.items, compare_names);
    free(path);
    return names;
}

/* What follows a label in a driver's file, or "". */
static const char *after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? at + strlen(label) + strspn(at + strlen(label), " \t") : "";
}

/* In a container or a scheduler's step the drivers list every GPU, but number only those that it may open. */
static bool may_open(const char *root, const char *device, const char *minor)
{
    char *path = text_format("/dev/%s%.*s", device, (int)strspn(minor, "0123456789"), minor);
    bool allowed = *root || !*minor || file_access(path, R_OK | W_OK) == 0;
    free(path);
    return allowed;
}

/* NVIDIA's files in /dev are made by the first program that uses a GPU. */
static bool has_nvidia_devices(void)
{
    struct strings names = {0};
    bool has = false;
    file_list("/dev", &names);
    for (uint32_t i = 0; i < names.count; i++)
        has |=
            text_starts(names.items[i], "nvidia") && isdigit((unsigned char)names.items[i][strlen("nvidia")]);
    strings_free(&names);
    return has;
}

/* Frees `stem`, the device's directory in /sys with "/local_cpu". The GPU's name is its UUID so far. */
static void add(struct gpus *gpus, const char *root, char *stem, const char *uuid)
{
    struct gpu *gpu = APPEND(gpus->items, gpus->count);
    gpu->name = mem_copy(uuid, strcspn(uuid, "\n"));
    sysfs_cpus(root, stem, "list", "s", &gpu->near);
    free(stem);
}

static void add_nvidia(struct gpus *gpus, const char *root, const char *address)
{
    char *text = sysfs_text(root, NVIDIA_GPUS "/%s/information", address);
    bool excluded = text_starts(after(text, "GPU Excluded:"), "Yes");
    if (!excluded && (may_open(root, "nvidia", after(text, "Device Minor:")) || !has_nvidia_devices()))
        add(gpus, root, text_format(PCI_DEVICES "/%s/local_cpu", address), after(text, "GPU UUID:"));
    free(text);
}

/* The driver's nodes include the CPUs, which have no SIMD units. */
static void add_amd(struct gpus *gpus, const char *root, const char *node)
{
    char *text = sysfs_text(root, AMD_NODES "/%s/properties", node);
    const char *minor = after(text, "drm_render_minor");
    if (strtoul(after(text, "simd_count"), NULL, 10) && may_open(root, "dri/renderD", minor))
        add(gpus, root, text_format("/sys/class/drm/renderD%lu/device/local_cpu", strtoul(minor, NULL, 10)),
            "");
    free(text);
}

static const struct make {
    const char *directory; /* in which its driver lists them */
    void (*add)(struct gpus *gpus, const char *root, const char *entry);
    const char *vendor, *name, *driver;
} makes[] = {
    {NVIDIA_GPUS, add_nvidia, "0x10de", "NVIDIA", "nvidia"},
    {AMD_NODES, add_amd, "0x1002", "AMD", "amdgpu"},
};

#define CUDA "CUDA_VISIBLE_DEVICES"
#define HIP "HIP_VISIBLE_DEVICES"
#define ROCR "ROCR_VISIBLE_DEVICES"

/* The make's display controllers and accelerators. */
static void add_from_bus(struct gpus *gpus, const char *root, const struct make *make)
{
    struct strings addresses = list_sorted(root, PCI_DEVICES);
    for (uint32_t i = 0; i < addresses.count; i++) {
        char *vendor = sysfs_text(root, PCI_DEVICES "/%s/vendor", addresses.items[i]),
             *class = sysfs_text(root, PCI_DEVICES "/%s/class", addresses.items[i]);
        if (text_equal(vendor, make->vendor) && (text_starts(class, "0x03") || text_starts(class, "0x12")))
            add(gpus, root, text_format(PCI_DEVICES "/%s/local_cpu", addresses.items[i]), "");
        free(vendor);
        free(class);
    }
    strings_free(&addresses);
}

/* Cards without a driver count only in a saved tree, which seldom has the driver's files. */
static void find(struct gpus *gpus, const char *root, const struct make *make)
{
    struct strings entries = list_sorted(root, make->directory);
    struct gpus cards = {0};
    for (uint32_t i = 0; i < entries.count; i++)
        make->add(gpus, root, entries.items[i]);
    if (!entries.count)
        add_from_bus(*root ? gpus : &cards, root, make);
    if (cards.count && !gpus->problem)
        gpus->problem = text_format("it has %u %s card%s, but the driver %s is not loaded", cards.count,
                                    make->name, cards.count == 1 ? "" : "s", make->driver);
    gpus_free(&cards);
    strings_free(&entries);
}

/* The index of the GPU that a name stands for. It is `count` if that cannot be told, and NO_GPU if there is
 * none. */
#define NO_GPU UINT32_MAX
static uint32_t index_of(const struct gpus *gpus, const char *name)
{
    uint32_t index = 0;
    if (text_number(name, 0, UINT32_MAX, &index))
        return !gpus->count ? 0 : index < gpus->count ? index : NO_GPU;
    while (index < gpus->count && !text_starts(gpus->items[index].name, name))
        index++;
    /* The kernel lists no UUIDs for slices of MIG, nor for AMD's GPUs. */
    bool can_tell = gpus->count && text_starts(gpus->items->name, "GPU-");
    return index < gpus->count || text_starts(name, "MIG-") || (text_starts(name, "GPU-") && !can_tell)
               ? index
               : NO_GPU;
}

/* Keeps those that a variable names, in its order. As for the vendors' libraries, a wrong number ends the
 * list. */
static void keep_named(struct gpus *gpus, const char *variable, const char *list)
{
    struct strings names = {0};
    struct gpus kept = {0};
    strings_split(&names, list, ", ");
    for (uint32_t i = 0; i < names.count; i++) {
        uint32_t index = index_of(gpus, names.items[i]);
        if (index == NO_GPU && text_starts(names.items[i], "GPU-")) {
            gpus_free(&kept);
            kept.problem = text_format("%s names %s, which this host lacks", variable, names.items[i]);
        }
        if (index == NO_GPU)
            break;
        struct gpu *gpu = APPEND(kept.items, kept.count);
        if (index < gpus->count)
            *gpu = gpus->items[index];
        gpu->name = text_copy(names.items[i]);
    }
    strings_free(&names);
    gpus_free(gpus);
    *gpus = kept;
}

static void name_by_index(struct gpus *gpus)
{
    for (uint32_t i = 0; i < gpus->count; i++) {
        free(gpus->items[i].name);
        gpus->items[i].name = text_format("%u", i);
    }
}

/* CUDA's variable counts among the GPUs that ROCR leaves, so it cannot stay as it is once that is set. */
static void obey_cuda_on_amd(struct gpus *gpus, const char *list)
{
    struct strings names = {0};
    for (uint32_t i = 0; i < gpus->count; i++)
        strings_add(&names, gpus->items[i].name);
    keep_named(gpus, CUDA, list);
    for (uint32_t i = 0, index; i < gpus->count; i++)
        if (names.count && text_number(gpus->items[i].name, 0, names.count - 1, &index)) {
            free(gpus->items[i].name);
            gpus->items[i].name = text_copy(names.items[index]);
        }
    gpus->inner_variable = CUDA;
    strings_free(&names);
}

/* AMD's runtime obeys ROCR. Among what that leaves, HIP obeys its own variable, or without it CUDA's. */
static void choose_amd(struct gpus *gpus, const struct strings *env)
{
    const char *rocr = strings_value(env, ROCR), *hip = strings_value(env, HIP),
               *cuda = strings_value(env, CUDA);
    name_by_index(gpus);
    if (rocr)
        keep_named(gpus, ROCR, rocr);
    bool any_left = gpus->count || !rocr;
    if (hip && any_left)
        keep_named(gpus, HIP, hip);
    else if (cuda && any_left)
        obey_cuda_on_amd(gpus, cuda);
    gpus->variable = hip ? HIP : ROCR;
}

static void choose_nvidia(struct gpus *gpus, const char *list)
{
    if (list)
        keep_named(gpus, CUDA, list);
    else
        name_by_index(gpus);
    gpus->variable = CUDA;
    gpus->by_bus = !list;
}

struct gpus gpus_read(const char *root, const struct strings *env)
{
    struct gpus gpus = {0};
    find(&gpus, root, &makes[0]);
    bool is_nvidia = gpus.count;
    if (!is_nvidia)
        find(&gpus, root, &makes[1]);
    if (gpus.count) {
        free(gpus.problem);
        gpus.problem = NULL;
    }
    /* Where the kernel shows no card at all, as under WSL, the user's list is believed. */
    if (is_nvidia || (!gpus.count && !gpus.problem && strings_value(env, CUDA)))
        choose_nvidia(&gpus, strings_value(env, CUDA));
    else if (!gpus.problem)
        choose_amd(&gpus, env);
    return gpus;
}

void gpus_free(struct gpus *gpus)
{
    for (uint32_t i = 0; i < gpus->count; i++)
        free(gpus->items[i].name);
    free(gpus->items);
    free(gpus->problem);
    *gpus = (struct gpus){0};
}
