#include "base/gpus.h"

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
    if (may_open(root, "nvidia", after(text, "Device Minor:")))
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
    const char *vendor;
    const char *variables[2]; /* the first that is set counts, or else the last */
} makes[] = {
    {NVIDIA_GPUS, add_nvidia, "0x10de", {"CUDA_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}},
    {AMD_NODES, add_amd, "0x1002", {"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"}},
};

/* For a saved tree that lacks the driver's files: the make's display controllers and accelerators. */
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

static void find(struct gpus *gpus, const char *root, const struct make *make)
{
    struct strings entries = list_sorted(root, make->directory);
    for (uint32_t i = 0; i < entries.count; i++)
        make->add(gpus, root, entries.items[i]);
    if (!entries.count)
        add_from_bus(gpus, root, make);
    strings_free(&entries);
}

/*
 * Keeps those that a variable names, in its order. As for the vendors' libraries, a wrong name ends the
 * list.
 */
static void keep_named(struct gpus *gpus, const char *list)
{
    struct strings names = {0};
    struct gpus kept = {.variable = gpus->variable};
    strings_split(&names, list, ", ");
    for (uint32_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        uint32_t index = 0;
        bool numbered = text_number(name, 0, UINT32_MAX, &index);
        if (numbered ? gpus->count && index >= gpus->count
                     : !text_starts(name, "GPU-") && !text_starts(name, "MIG-"))
            break;
        while (!numbered && index < gpus->count && !text_starts(gpus->items[index].name, name))
            index++;
        struct gpu *gpu = APPEND(kept.items, kept.count);
        if (index < gpus->count)
            *gpu = gpus->items[index];
        gpu->name = text_copy(name);
    }
    strings_free(&names);
    gpus_free(gpus);
    *gpus = kept;
}

struct gpus gpus_read(const char *root, const struct strings *env)
{
    struct gpus gpus = {0};
    const struct make *make = makes;
    while (find(&gpus, root, make), !gpus.count && make + 1 < makes + COUNT(makes))
        make++;
    /* Where the kernel shows none, as under WSL, the user's list is believed. */
    if (!gpus.count && strings_value(env, *makes->variables))
        make = makes;
    gpus.variable = make->variables[!strings_value(env, make->variables[0])];
    const char *chosen = strings_value(env, gpus.variable);
    if (chosen)
        keep_named(&gpus, chosen);
    for (uint32_t i = 0; !chosen && i < gpus.count; i++) {
        free(gpus.items[i].name);
        gpus.items[i].name = text_format("%u", i);
    }
    gpus.by_bus = !chosen && make == makes;
    return gpus;
}

void gpus_free(struct gpus *gpus)
{
    for (uint32_t i = 0; i < gpus->count; i++)
        free(gpus->items[i].name);
    free(gpus->items);
    *gpus = (struct gpus){0};
}
