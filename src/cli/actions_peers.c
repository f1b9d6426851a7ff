/* Other launchers' settings whose values must be taken apart or translated. */
#include <stdlib.h>
#include <string.h>

#include "cli/options.h"

/* Applies a parameter or a word, if it is a launcher's. `key` is its name in the table. */
static void apply(const struct use *use, const char *key, const char *shown, const char *value)
{
    const char *spelling;
    const struct option *option = option_find_setting(key, &spelling);
    if (option)
        option_apply_setting(&(struct use){use->request, option,
                                           request_keep(use->request, "%s %s", use->name, shown),
                                           .value = value},
                             spelling);
}

char *take_mca(const struct use *use)
{
    const char *spelling = use->name + strspn(use->name, "-");
    bool for_pmix = strstr(spelling, "pmix");
    if (!*use->value || strchr(use->value, '='))
        return use_needs(use, "a key and then a value");
    if (!text_equal(spelling, "prtemca"))
        strings_add_format(&use->request->job.env, "%s_MCA_%s=%s", for_pmix ? "PMIX" : "OMPI", use->value,
                           use->second);
    if (!for_pmix && *use->value >= 'a' && *use->second)
        apply(use, use->value, use->value, use->second);
    return NULL;
}

/*
 * WORD[=VALUE],... of --display and --runtime-options, which the table has as display:WORD and
 * runtime:WORD.
 */
char *take_words(const struct use *use)
{
    for (char *rest = use_copy(use); rest;) {
        char *value = strsep(&rest, ","), *word = strsep(&value, "=");
        apply(use, request_keep(use->request, "%s:%s", use->option->least ? "runtime" : "display", word),
              word, value ? value : "1");
    }
    return NULL;
}

/* Open MPI 4's component "rsh" runs ssh. */
char *take_plm(const struct use *use)
{
    int choice = use_choice(use->option->values, use->value);
    use->request->launcher = text_equal(use->value, "slurm") ? LAUNCHER_SLURM : LAUNCHER_SSH;
    return choice < 0 ? use_needs(use, "rsh, ssh or slurm") : NULL;
}

/* A=1;B: as -x for each. What -x and -genv have set wins. */
char *take_export_list(const struct use *use)
{
    const char *delimiter = environment_value(use->request, "OMPI_MCA_mca_base_env_list_delimiter");
    for (char *rest = use_copy(use); rest;) {
        char *value = strsep(&rest, delimiter ? delimiter : ";");
        const char *name = strsep(&value, "="), *meant = value ? value : getenv(name);
        if (*name && meant && !strings_value(&use->request->job.env, name))
            strings_add_format(&use->request->job.env, "%s=%s", name, meant);
        else if (*name && !meant)
            strings_add_format(&use->request->warnings, "%s: no variable %s is set", use->name, name);
    }
    return NULL;
}

char *take_forward_word(const struct use *use)
{
    int choice = use_choice(use->option->values, use->value);
    if (choice >= 0)
        use->request->job.forward = choice ? FORWARD_NONE : FORWARD_ALL;
    return choice < 0 ? use_needs(use, "all or none") : NULL;
}

char *take_prefix(const struct use *use)
{
    static const char *const paths[][2] = {{"PATH", "bin"}, {"LD_LIBRARY_PATH", "lib"}};
    for (size_t i = 0; *use->value && i < COUNT(paths); i++) {
        const char *old = environment_value(use->request, paths[i][0]);
        strings_add_format(&use->request->job.env, "%s=%s/%s%s%s", paths[i][0], use->value, paths[i][1],
                           old ? ":" : "", old ? old : "");
    }
    return NULL;
}

char *take_elsewhere(const struct use *use)
{
    (void)use;
    return NULL;
}
