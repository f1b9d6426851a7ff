/* Looks spellings up in the table of options, and runs their actions. */
#include <stdlib.h>
#include <string.h>

#include "base/pattern.h"
#include "cli/options.h"
#include "plan/suggest.h"

static const char *next_spelling(const char *at)
{
    at += strcspn(at, " ");
    return at + (*at == ' ');
}

struct strings option_spellings(const struct option *option)
{
    struct strings names = {0};
    for (const char *at = option->names; *at == '-'; at = next_spelling(at))
        strings_take(&names, mem_copy(at, strcspn(at, " ")));
    return names;
}

const struct option *option_find(const char *name, size_t size)
{
    size_t dashes = name[0] == '-' && name[1] == '-' ? 2 : 1;
    if (size <= dashes)
        return NULL;
    for (const struct option *option = options; option < options + option_count; option++)
        for (const char *at = option->names; *at == '-'; at = next_spelling(at)) {
            const char *word = at + strspn(at, "-");
            if (strcspn(word, " ") == size - dashes && memcmp(word, name + dashes, size - dashes) == 0)
                return option;
        }
    return NULL;
}

/* The first of these patterns that the name fits, or NULL. */
static const char *find_pattern(const char *patterns, const char *name)
{
    for (const char *at = patterns; *at; at = next_spelling(at)) {
        const char *word = at + (*at == '!');
        if (*word != '*' && *word != *name)
            continue;
        char *pattern = mem_copy(word, strcspn(word, " "));
        bool matches = pattern_matches(pattern, name);
        free(pattern);
        if (matches)
            return at;
    }
    return NULL;
}

const struct option *option_find_setting(const char *name, const char **spelling)
{
    /*
     * Settings of these families are for a launcher. The others are for the MPI library, and only passed
     * on.
     */
    static const char families[] =
        "orte_* prte_* plm* rmaps* ras ras_* odls* errmgr* ess* iof* oob* routed* rml* grpcomm* state* "
        "schizo* filem* rtc* "
        "regx* hwloc* display:* runtime:* HYDRA_* MPIEXEC_* I_MPI_HYDRA_* I_MPI_JOB_* I_MPI_PIN*";
    static const struct option unknown = {"", "", "mpilite does not know this setting",
                                          .action = take_warning};
    bool for_launcher = find_pattern(families, name);
    for (const struct option *option = options; *name != '-' && option < options + option_count; option++)
        if ((*spelling = find_pattern(option->names, name)) && (for_launcher || **spelling != '*'))
            return option;
    *spelling = unknown.names;
    return for_launcher ? &unknown : NULL;
}

char *option_unknown(const char *name)
{
    struct suggestion best = {.typed = name};
    struct strings known = {0};
    for (size_t i = 0; i < option_count; i++) {
        struct strings names = option_spellings(&options[i]);
        if (options[i].action != take_refusal)
            strings_add_all(&known, &names);
        strings_free(&names);
    }
    for (uint32_t i = 0; i < known.count; i++)
        suggest_from(&best, known.items[i]);
    /* A guess helps only if it is near: within a slip for every four letters. */
    char *message = best.distance > GREATER(strlen(name + strspn(name, "-")) / 4, 1)
                        ? text_format("unknown option '%s'; mpilite --help all lists the options", name)
                        : text_format("unknown option '%s' (did you mean '%s'?)", name, best.word);
    strings_free(&known);
    return message;
}

bool option_is_taken(const struct option *option)
{
    return option->action != take_nothing && option->action != take_warning && option->action != take_refusal;
}

char *option_apply(const struct use *use)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): every alias names an option of the table
    char *error = use->option->action(use);
    if (!error && option_is_taken(use->option)) {
        use->request->chosen |= use->option->chooses;
        use->request->used[use->option - options] = true;
    }
    return error;
}

static char *apply_setting(const struct use *use, const char *spelling)
{
    if (*use->option->values)
        return option_apply(use);
    bool off = use_choice("0|no|off|false|disable|disabled|n|f", use->value) >= 0;
    if (!off && option_is_taken(use->option) &&
        use_choice("1|yes|on|true|enable|enabled|y|t", use->value) < 0)
        return use_needs(use, "0 or 1");
    struct use flag = *use;
    flag.value = NULL;
    return off == (*spelling == '!') ? option_apply(&flag) : NULL;
}

void option_apply_setting(const struct use *use, const char *spelling)
{
    char *error = apply_setting(use, spelling);
    if (error)
        strings_add_format(&use->request->warnings, "skipping a %s: %s",
                           *use->name == '-' ? "setting" : "variable", error);
    else if (option_is_taken(use->option) && use->option->action != take_elsewhere)
        strings_add_format(&use->request->notes, "using %s=%s", use->name, use->value);
    free(error);
}

/* The row's text is another option, and perhaps its value, in which % stands for the value that was given. */
char *take_alias(const struct use *use)
{
    const char *text = use->option->text, *value = strchr(text, ' '), *mark = strchr(text, '%');
    struct use meant = {use->request, option_find(text, strcspn(text, " ")), use->name,
                        .value = value ? value + 1 : NULL};
    uint32_t number;
    if (use->option->most && !text_number(use->value, 1, use->option->most, &number))
        return use_needs(use, "a whole number above 0");
    if (mark)
        meant.value = request_keep(use->request, "%.*s%s%s", (int)(mark - meant.value), meant.value,
                                   use->value, mark + 1);
    return option_apply(&meant);
}
