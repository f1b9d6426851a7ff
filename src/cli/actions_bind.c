/* The options and variables that bind ranks to CPUs: --bind-to, and Intel MPI's I_MPI_PIN_*. */
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"

static char *wish_for(const struct use *use, struct bind_wish wish)
{
    strings_free(&use->request->bind.pins);
    use->request->bind = wish;
    return NULL;
}

/* Adds a rank's CPUs, and returns whether it has any. */
static bool add_pin(struct bind_wish *wish, const struct cpuset *cpus)
{
    strings_take(&wish->pins, cpuset_list(cpus));
    return cpuset_count(cpus);
}

/* Hydra's 0+1,2-3: commas part the ranks. */
static bool read_user_list(char *list, struct bind_wish *wish)
{
    bool good = list;
    while (list && good) {
        struct cpuset cpus = {0};
        for (char *parts = strsep(&list, ","); parts && good;)
            good = cpuset_add_list(&cpus, strsep(&parts, "+"));
        good = good && add_pin(wish, &cpus);
    }
    return good;
}

static bool read_qualifiers(char *words, struct bind_wish *wish)
{
    enum { OVERLOAD, ORDERED };
    while (words) {
        const char *word = strsep(&words, ":,");
        int choice = use_choice("overload-allowed|ordered|if-supported|no-overload", word);
        wish->overload |= choice == OVERLOAD;
        wish->ordered |= choice == ORDERED;
        if (choice < 0 && !text_number(word, 1, MAX_CPUS, &wish->width))
            return false;
    }
    return true;
}

char *take_binding(const struct use *use)
{
    char *rest = use_copy(use), *name = strsep(&rest, ":");
    /* Hydra's rr deals out hardware threads, and Open MPI 4's cpu-list the cores of --cpu-list. */
    int level = use_choice("rr", name) >= 0         ? LEVEL_THREAD
                : use_choice("cpu-list", name) >= 0 ? LEVEL_MACHINE
                                                    : use_level(name);
    struct bind_wish wish = {BIND_UNIT, .unit = (enum level)GREATER(level, 0)};
    if (use_choice("none", name) >= 0)
        return wish_for(use, (struct bind_wish){.kind = BIND_NONE});
    if (use_choice("user", name) >= 0) {
        if (read_user_list(rest, &wish))
            return wish_for(use, wish);
        strings_free(&wish.pins);
        return use_needs(use, "CPUs for each rank, such as user:0+1,2+3");
    }
    if (level >= 0 && read_qualifiers(rest, &wish))
        return wish_for(use, wish);
    strings_add_format(&use->request->warnings, "%s %s has no effect: ranks are left unbound", use->name,
                       use->value);
    return wish_for(use, (struct bind_wish){.kind = BIND_NONE});
}

/* 3,0-2 gives four ranks a CPU each, in that order. */
char *take_processor_list(const struct use *use)
{
    static const uint8_t units[] = {LEVEL_THREAD, LEVEL_CORE, LEVEL_SOCKET, LEVEL_SOCKET};
    int word = use_choice("all|allcores|allsocks|allsockets", use->value);
    struct bind_wish wish = {BIND_UNIT, .unit = word < 0 ? LEVEL_MACHINE : units[word]};
    for (char *rest = word < 0 ? use_copy(use) : NULL; rest;) {
        struct cpuset cpus = {0};
        if (!cpuset_add_list(&cpus, strsep(&rest, ",")) || !cpuset_count(&cpus) ||
            wish.pins.count >= MAX_CPUS) {
            strings_free(&wish.pins);
            return use_needs(use, "CPUs such as 0,2,4-7, or all, allcores or allsocks");
        }
        FOR_EACH_CPU (number, &cpus)
            strings_add_format(&wish.pins, "%u", number);
    }
    return wish_for(use, wish);
}

/* [0x0f,0xf0]: a mask for each rank. */
static bool read_masks(char *list, struct bind_wish *wish)
{
    char *masks = strsep(&list, "]");
    bool good = list && !*list;
    while (masks && good) {
        struct cpuset cpus = {0};
        const char *mask = strsep(&masks, ",");
        good = cpuset_add_mask(&cpus, mask + (strncasecmp(mask, "0x", 2) ? 0 : 2)) && add_pin(wish, &cpus);
    }
    return good;
}

/* A size counts hardware threads. */
char *take_domain(const struct use *use)
{
    char *layout = use_copy(use), *name = strsep(&layout, ":");
    const char *threads = environment_value(use->request, "OMP_NUM_THREADS");
    int level = use_level(name), word = use_choice("auto|omp", name);
    struct bind_wish wish = {BIND_UNIT, .unit = level < 0 ? LEVEL_THREAD : (enum level)level};
    wish.even = word >= 0 && (word == 0 || !threads || !text_number(threads, 1, MAX_CPUS, &wish.width));
    bool good = *name == '[' ? read_masks(name + 1, &wish)
                             : level >= 0 || word >= 0 || text_number(name, 1, MAX_CPUS, &wish.width);
    if (good && (!layout || use_choice("compact", layout) >= 0))
        return wish_for(use, wish);
    strings_free(&wish.pins);
    return use_needs(
        use, "omp, auto, core, socket, numa, node, a cache, a size or [MASK,...], laid out compactly");
}
