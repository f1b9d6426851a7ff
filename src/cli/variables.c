/* Variables that are another spelling of an option: mpilite's own, and other launchers'. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/options.h"

struct variable {
    const struct option *option;
    const char *spelling; /* in the row's names */
    const char *name, *value;
    uint32_t found; /* 0 for the first */
};

struct variables {
    struct variable *items;
    uint32_t count;
};

static bool is_own(const char *name)
{
    return text_starts(name, "MPILITE_");
}

/* mpilite's own come first. The rest follow the table, and then the order in which they were found. */
static int compare(const void *left, const void *right)
{
    const struct variable *a = left, *b = right;
    if (is_own(a->name) != is_own(b->name))
        return is_own(a->name) ? -1 : 1;
    if (a->option != b->option)
        return a->option < b->option ? -1 : 1;
    return a->spelling != b->spelling ? (int)(a->spelling - b->spelling) : (int)(a->found - b->found);
}

static void consider(struct request *request, struct variables *variables, const char *entry)
{
    static const char *const prefixes[] = {"OMPI_MCA_", "PRTE_MCA_", "MPILITE_", "HYDRA_",
                                           "I_MPI_",    "MPIEXEC_",  "LAMRSH"};
    enum { MCA_PREFIXES = 2 };
    size_t kind = 0, size = strcspn(entry, "=");
    while (kind < COUNT(prefixes) && !text_starts(entry, prefixes[kind]))
        kind++;
    if (kind == COUNT(prefixes) || !entry[size] || !entry[size + 1])
        return;
    struct variable variable = {.name = request_keep(request, "%.*s", (int)size, entry),
                                .found = variables->count};
    variable.value = request_keep(request, "%s", entry + size + 1);
    variable.option = option_find_setting(variable.name + (kind < MCA_PREFIXES ? strlen(prefixes[kind]) : 0),
                                          &variable.spelling);
    /* A job inside a queued job must not wait for the slots that the outer one holds. */
    if (!variable.option || (text_equal(variable.name, "MPILITE_QUEUE") && text_variable("MPILITE_JOB")))
        return;
    /* The launcher of an enclosing job sets many for its ranks, which are nobody's wish. */
    if (option_is_taken(variable.option) || !(text_variable("PMIX_RANK") || text_variable("PMI_RANK")))
        *APPEND(variables->items, variables->count) = variable;
}

/* Intel's launcher obeys its variables when they are given with -genv or -env, too. The last one counts. */
static void consider_given(struct request *request, struct variables *variables, const struct strings *env)
{
    for (uint32_t i = env->count; i-- > 0;)
        if (text_starts(env->items[i], "I_MPI_"))
            consider(request, variables, env->items[i]);
}

/* Whether an option, or a variable that comes first, has made the same choice. */
static bool yields(const struct request *request, const struct option *option)
{
    if (!option_is_taken(option) || option->action == take_elsewhere)
        return false;
    if (option->action == take_forward_word)
        return request->job.forward;
    for (size_t i = 0; i < option_count; i++)
        if (request->used[i] && options[i].field == option->field &&
            (option->field || (options[i].action == option->action && options[i].text == option->text)))
            return true;
    return request->chosen & (option->yields ? option->yields : option->chooses);
}

void variables_take(struct request *request)
{
    struct variables variables = {0};
    for (uint32_t i = 0; i < request->segment_count; i++)
        consider_given(request, &variables, &request->segments[i].env);
    consider_given(request, &variables, &request->job.env);
    for (char **entry = environ; entry && *entry; entry++)
        consider(request, &variables, *entry);
    if (variables.count)
        qsort(variables.items, variables.count, sizeof *variables.items, compare);
    for (uint32_t i = 0; i < variables.count; i++) {
        const struct variable *variable = &variables.items[i];
        if (yields(request, variable->option) || (i && text_equal(variable->name, variable[-1].name)))
            continue;
        option_apply_setting(
            &(struct use){request, variable->option, variable->name, .value = variable->value},
            variable->spelling);
    }
    free(variables.items);
}
