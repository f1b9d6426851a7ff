/* The options that map ranks to hosts and bind them to CPUs. */
#include <string.h>

#include "cli/options.h"

enum { MAX_WIDTH = 1024 };

/* As in Open MPI, asking for CPUs implies binding, unless an option says how. */
static bool set_width(struct request *request, const char *text)
{
    if (!(request->chosen & CHOSE_BINDING))
        request->plan.settings.bind = BIND_CORE;
    return text_number(text, 1, MAX_WIDTH, &request->plan.settings.bind_width);
}

char *take_cpus(const struct use *use)
{
    return set_width(use->request, use->value) ? NULL : use_needs(use, "a whole number from 1 to 1024");
}

static bool read_modifier(struct request *request, const char *word)
{
    uint32_t width;
    int oversubscribe = use_choice("nooversubscribe|oversubscribe", word);
    if (oversubscribe >= 0)
        request->no_oversubscribe = !oversubscribe;
    if (strncasecmp(word, "pe=", 3) == 0)
        return set_width(request, word + 3);
    return oversubscribe >= 0 || text_number(word, 1, MAX_WIDTH, &width); /* Hydra's socket:2 */
}

/* Reads the policy, and leaves `*rest` at the modifiers. */
static bool read_policy(const struct use *use, char **rest)
{
    struct request *request = use->request;
    const char *policy = strsep(rest, ":");
    request->by_node = use_choice("node", policy) >= 0;
    if (use_choice("ppr", policy) >= 0) {
        request->chosen |= CHOSE_PER_NODE;
        return *rest && text_number(strsep(rest, ":"), 1, MAX_SLOTS, &request->per_node) && *rest &&
               use_choice("node", strsep(rest, ":")) >= 0;
    }
    if (use_choice("socket|package|numa|board|cache|l1cache|l2cache|l3cache", policy) < 0)
        return !*policy || use_choice("slot|core|hwthread|node", policy) >= 0;
    strings_add_format(&request->warnings, "%s %s has no effect: mapping by slot", use->name, policy);
    return true;
}

char *take_mapping(const struct use *use)
{
    char *rest = use_copy(use);
    bool good = *rest && read_policy(use, &rest);
    while (good && rest)
        good = read_modifier(use->request, strsep(&rest, ":,"));
    return good ? NULL
                : use_refuse(use, "use slot, node or ppr:N:node, perhaps with :PE=N or :OVERSUBSCRIBE");
}

char *take_binding(const struct use *use)
{
    struct settings *settings = &use->request->plan.settings;
    char *suffix = use_copy(use), *name = strsep(&suffix, ":");
    int unit = use_choice("package", name) >= 0 ? BIND_SOCKET : use_choice(use->option->values, name);
    /* Open MPI's qualifiers allow what is always allowed here. */
    if (suffix && use_choice("overload-allowed|if-supported", suffix) < 0 &&
        !text_number(suffix, 1, MAX_WIDTH, &settings->bind_width))
        unit = -1;
    if (unit < 0)
        strings_add_format(&use->request->warnings, "%s %s has no effect: ranks are left unbound", use->name,
                           use->value);
    settings->bind = unit < 0 ? BIND_NONE : (enum bind_unit)unit;
    return NULL;
}
