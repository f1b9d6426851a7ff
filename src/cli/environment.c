/* The launcher's environment: the variables that stand in for options, and those that ranks are sent. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/options.h"
#include "common/environ.h"
#include "plan/allocation.h"

#define WHOLE_SHELL (CHOSE_SHELL_KIND | CHOSE_SHELL)

/* In order of precedence. */
static const struct {
    const char *variable, *option; /* without an option: flags for the remote shell */
    uint32_t yields_to, chooses;   /* enum choice; the second is beside what the option chooses */
} defaults[] = {
    {"MPILITE_RSH", "-launcher-exec", WHOLE_SHELL, WHOLE_SHELL | CHOSE_SHELL_FLAGS},
    {"HYDRA_LAUNCHER", "-launcher", WHOLE_SHELL, 0},
    {"I_MPI_HYDRA_BOOTSTRAP", "-launcher", WHOLE_SHELL, 0},
    {"HYDRA_LAUNCHER_EXEC", "-launcher-exec", CHOSE_SHELL, 0},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC", "-launcher-exec", CHOSE_SHELL, 0},
    {"OMPI_MCA_plm_rsh_agent", "-launcher-exec", WHOLE_SHELL, 0},
    {"OMPI_MCA_plm_ssh_agent", "-launcher-exec", WHOLE_SHELL, 0},
    {"LAMRSH", "-launcher-exec", WHOLE_SHELL, 0},
    {"HYDRA_LAUNCHER_EXTRA_ARGS", NULL, CHOSE_SHELL_FLAGS, CHOSE_SHELL_FLAGS},
    {"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", NULL, CHOSE_SHELL_FLAGS, CHOSE_SHELL_FLAGS},
    {"HYDRA_IFACE", "-iface", CHOSE_INTERFACE, 0},
    {"I_MPI_HYDRA_IFACE", "-iface", CHOSE_INTERFACE, 0},
    {"I_MPI_PERHOST", "-ppn", CHOSE_PER_NODE, 0},
    {"MPIEXEC_TIMEOUT", "--timeout", CHOSE_TIMEOUT, 0},
    {"I_MPI_JOB_TIMEOUT", "--timeout", CHOSE_TIMEOUT, 0},
};

void environment_take_defaults(struct request *request)
{
    const char *fast_start = text_variable("MPILITE_FAST_START");
    if (fast_start && use_choice("0|no|off|false", fast_start) >= 0)
        request->plan.settings.no_fast_start = true;
    else if (fast_start && use_choice("1|yes|on|true", fast_start) < 0)
        strings_add_format(&request->warnings,
                           "skipping a variable: MPILITE_FAST_START needs 0 or 1, not '%s'", fast_start);
    for (size_t i = 0; i < COUNT(defaults); i++) {
        const char *name = defaults[i].variable, *option = defaults[i].option;
        const char *value = request->chosen & defaults[i].yields_to ? NULL : text_variable(name);
        if (!value)
            continue;
        value = request_keep(request, "%s", value);
        char *error = NULL;
        if (option)
            error =
                option_apply(&(struct use){request, option_find(option, strlen(option)), name, value, NULL});
        else
            request->shell_flags = value;
        if (error) {
            strings_add_format(&request->warnings, "skipping a variable: %s", error);
            free(error);
            continue;
        }
        request->chosen |= defaults[i].chooses;
        strings_add_format(&request->notes, "using %s=%s", name, value);
    }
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
    bool in_allocation = allocation_variable();
    app->bare = rule->forward != FORWARD_UNSAID && rule->forward != FORWARD_ALL;
    for (char **entry = environ; rule->forward != FORWARD_NONE && entry && *entry; entry++)
        if (is_forwarded(rule, *entry, in_allocation))
            strings_add(&app->env, *entry);
    strings_add_all(&app->env, &request->job.env);
    strings_add_all(&app->env, &segment->env);
}
