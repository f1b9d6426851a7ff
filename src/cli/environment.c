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
    if (!entry[size] || class == ENVIRON_STALE)
        return false;
    char *name = mem_copy(entry, size);
    bool named = strings_have(&rule->names, name);
    free(name);
    if (rule->forward == FORWARD_ONLY)
        return named;
    return !named && (class == ENVIRON_ORDINARY || (class == ENVIRON_DEVICE && !in_allocation));
}

void environment_forward(const struct request *request, const struct segment *segment, struct app *app)
{
    const struct segment *rule = segment->forward ? segment : &request->job;
    bool in_allocation = allocation_variable(), torch = request->plan.settings.torch;
    app->bare = rule->forward != FORWARD_UNSAID && rule->forward != FORWARD_ALL;
    for (char **entry = environ; rule->forward != FORWARD_NONE && entry && *entry; entry++)
        if (is_forwarded(rule, *entry, in_allocation) &&
            !(torch && (text_starts(*entry, "MASTER_ADDR=") || text_starts(*entry, "MASTER_PORT="))))
            strings_add(&app->env, *entry);
    if (request->threads)
        strings_add_format(&app->env, "OMP_NUM_THREADS=%u", request->threads);
    strings_add_all(&app->env, &request->job.env);
    strings_add_all(&app->env, &segment->env);
}
