/* The variables that ranks are sent. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/options.h"
#include "common/environ.h"
#include "plan/allocation.h"

const char *environment_value(const struct request *request, const char *name)
{
    const char *value = request->segment_count ? strings_value(&request->segments->env, name) : NULL;
    value = value ? value : strings_value(&request->job.env, name);
    return value ? value : text_variable(name);
}

static bool is_forwarded(const struct segment *rule, const char *entry, bool in_allocation)
{
    size_t size = strcspn(entry, "=");
    enum environ_class class = environ_classify(entry);
    if (!entry[size] || class == ENVIRON_ENCLOSING)
        return false;
    char *name = mem_copy(entry, size);
    bool named = strings_have(&rule->names, name);
    free(name);
    if (rule->forward == FORWARD_ONLY)
        return named;
    return !named && (class == ENVIRON_ORDINARY || (class == ENVIRON_DEVICE && !in_allocation));
}

/* Each node sets these, unless the command line does. An exported value must not pass for that. */
static bool is_set_by_an_option(const struct settings *settings, const char *entry)
{
    return (settings->torch && (text_starts(entry, "MASTER_ADDR=") || text_starts(entry, "MASTER_PORT="))) ||
           (settings->threads && text_starts(entry, "OMP_NUM_THREADS="));
}

void environment_forward(const struct request *request, const struct segment *segment, struct app *app)
{
    const struct segment *rule = segment->forward ? segment : &request->job;
    bool in_allocation = allocation_variable();
    struct strings users = environ_of_user(environ);
    app->bare = rule->forward != FORWARD_UNSAID && rule->forward != FORWARD_ALL;
    /* A variable that is asked for by name is passed on even if an enclosing mpilite has set it. */
    char **entry = rule->forward == FORWARD_ONLY ? environ : users.items;
    for (; rule->forward != FORWARD_NONE && entry && *entry; entry++)
        if (is_forwarded(rule, *entry, in_allocation) &&
            !is_set_by_an_option(&request->plan.settings, *entry))
            strings_add(&app->env, *entry);
    strings_add_all(&app->env, &request->job.env);
    strings_add_all(&app->env, &segment->env);
    strings_free(&users);
}
