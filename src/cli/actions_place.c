/* The options that map ranks to hosts and to objects such as sockets, and that number them. */
#include <string.h>

#include "cli/options.h"

int use_level(const char *word)
{
    static const char *const levels[LEVELS] = {
        "board|node",     "socket|package|sock", "numa", "l3cache|cache|cache3",
        "l2cache|cache2", "l1cache|cache1",      "core", "hwthread|thread"};
    int level = LEVELS - 1;
    while (level >= 0 && use_choice(levels[level], word) < 0)
        level--;
    return level;
}

static bool is_cpu_list(const char *list)
{
    return *list && cpuset_add_list(&(struct cpuset){0}, list);
}

char *take_cpu_set(const struct use *use)
{
    return is_cpu_list(use->value) ? take_text(use) : use_needs(use, "a list of cores such as 0-3,8");
}

/* Hydra's default, auto, gives ranks no GPUs of their own. */
char *take_gpus(const struct use *use)
{
    struct use number = *use;
    number.value = use_choice("auto", use->value) < 0 ? use->value : "0";
    return take_number(&number);
}

/* What follows `key`, which ends with '=', or NULL. */
static const char *value_of(const char *word, const char *key)
{
    return strncasecmp(word, key, strlen(key)) == 0 ? word + strlen(key) : NULL;
}

static bool read_modifier(const struct use *use, const char *word)
{
    enum { REFUSE, ALLOW, NOLOCAL, SPAN, ORDERED, THREADS, CORES, INHERIT };
    struct request *request = use->request;
    struct mapping *mapping = &request->mapping;
    int choice =
        use_choice("nooversubscribe|oversubscribe|nolocal|span|ordered|hwtcpus|corecpus|inherit", word);
    if (choice == REFUSE || choice == ALLOW)
        request->no_oversubscribe = choice == REFUSE;
    if (choice == THREADS || choice == CORES)
        mapping->threads = choice == THREADS;
    request->no_local |= choice == NOLOCAL;
    mapping->span |= choice == SPAN;
    mapping->ordered |= choice == ORDERED;
    if (choice >= 0)
        return true;
    if (value_of(word, "pe="))
        return text_number(value_of(word, "pe="), 1, MAX_CPUS, &mapping->width);
    /* Hydra's core:2 steps by two cores, and socket:2 by two sockets. */
    uint32_t step;
    if (!text_number(word, 1, MAX_CPUS, &step))
        return false;
    if (mapping->level >= LEVEL_CORE)
        mapping->width = step;
    else if (step > 1)
        strings_add_format(&request->warnings, "%s %s: the count has no effect", use->name, use->value);
    return true;
}

/* One word between colons. A list of cores or a path may hold commas, which otherwise part modifiers too. */
static bool read_modifiers(const struct use *use, char *words)
{
    struct request *request = use->request;
    const char *cores = value_of(words, "pe-list="), *file = value_of(words, "file=");
    if (cores)
        return is_cpu_list(request->mapping.cpu_set = cores);
    if (file)
        return *(request->mapping.file = file) &&
               (request->mapping.policy == MAP_SEQUENCE || request->mapping.policy == MAP_RANK_FILE);
    while (words)
        if (!read_modifier(use, strsep(&words, ",")))
            return false;
    return true;
}

/* Reads the policy, and leaves `*rest` at the modifiers. A policy replaces all that an earlier one said. */
static bool read_policy(const struct use *use, char **rest)
{
    struct request *request = use->request;
    struct mapping *mapping = &request->mapping;
    char *word = strsep(rest, ":");
    if (!*word)
        return true;
    if (mapping->per_object && !mapping->level && request->per_node == mapping->per_object)
        request->per_node = 0;
    request->rank_file_replaced |= mapping->policy == MAP_RANK_FILE;
    /* In the order of enum map_policy. */
    int policy = use_choice("slot|node|seq|rankfile", word);
    *mapping = (struct mapping){.policy = (enum map_policy)(MAP_SLOT + GREATER(policy, 0))};
    if (policy >= 0)
        return true;
    if (value_of(word, "pe-list="))
        return read_modifiers(use, word);
    if (use_choice("ppr", word) >= 0) {
        if (!*rest || !text_number(strsep(rest, ":"), 1, MAX_SLOTS, &mapping->per_object) || !*rest)
            return false;
        word = strsep(rest, ":");
        request->chosen |= CHOSE_PER_NODE;
    }
    int level = use_level(word);
    mapping->level = (enum level)GREATER(level, 0);
    if (mapping->per_object && level == LEVEL_MACHINE)
        request->per_node = mapping->per_object;
    return level >= 0;
}

char *take_mapping(const struct use *use)
{
    const struct mapping *mapping = &use->request->mapping;
    char *rest = use_copy(use);
    bool good = *rest && read_policy(use, &rest);
    while (good && rest)
        good = read_modifiers(use, strsep(&rest, ":"));
    if (good && (mapping->file || mapping->policy != MAP_RANK_FILE))
        return NULL;
    use->request->mapping = (struct mapping){0};
    return use_refuse(use, "use slot, node, hwthread, core, l3cache, numa, socket or ppr:N:one of those, "
                           "perhaps with :PE=N or :OVERSUBSCRIBE; or seq, or rankfile:FILE=PATH");
}

char *take_rank_file(const struct use *use)
{
    use->request->mapping = (struct mapping){MAP_RANK_FILE, .file = use->value};
    return *use->value ? NULL : use_needs(use, "a path");
}

char *take_ranking(const struct use *use)
{
    /* Open MPI 4 ranks by an object: a node's cores in their order, or its larger objects in turn. */
    int choice = use_choice(use->option->values, use->value), level = use_level(use->value);
    if (choice < 0 && level < 0)
        return use_refuse(use, "use slot, node, fill or span");
    use->request->ranking = choice >= 0           ? (enum ranking)(RANKING_SLOT + choice)
                            : level >= LEVEL_CORE ? RANKING_FILL
                                                  : RANKING_SLOT;
    return NULL;
}

char *take_oversubscribe(const struct use *use)
{
    use->request->no_oversubscribe = use->option->least;
    return NULL;
}
