/* The options that label the ranks' output or send it to files. */
#include <string.h>

#include "cli/options.h"

#define RANK_LABEL "[%r] "

static char *check_pattern(const struct use *use)
{
    for (const char *at = use->value; (at = strchr(at, '%')); at += 2)
        if (!at[1] || !strchr("rhpgtjRTs%", at[1]))
            return text_format(
                "%s: unknown field '%.2s' in '%s' (use %%r, %%R, %%h, %%p, %%g, %%j, %%t, %%T, %%s or %%%%)",
                use->name, at, use->value);
    return NULL;
}

char *take_label(const struct use *use)
{
    use->request->label = use->option->least ? TAG_LABEL : use->value ? use->value : RANK_LABEL;
    return use->value ? check_pattern(use) : NULL;
}

char *take_file_pattern(const struct use *use)
{
    char *error = check_pattern(use);
    use->request->plan.output.also_show = false;
    use->request->errors_to_file |= use_field(use) == &use->request->plan.output.file[1];
    return error ? error : take_text(use);
}

/* `names` follow the user's path, for stdout and for stderr. */
static char *set_files(const struct use *use, const char *directory, const char *const names[2])
{
    static const char suffix[] = ":nocopy";
    struct output_plan *output = &use->request->plan.output;
    size_t size = strlen(directory), suffix_size = sizeof suffix - 1;
    output->also_show = size < suffix_size || strcasecmp(directory + size - suffix_size, suffix) != 0;
    use->request->errors_to_file = false;
    if (!output->also_show)
        size -= suffix_size;
    struct buffer escaped = {0};
    for (size_t i = 0; i < size; i++)
        put_raw(&escaped, directory[i] == '%' ? "%%" : &directory[i], directory[i] == '%' ? 2 : 1);
    for (int stream = 0; stream < 2; stream++)
        output->file[stream] = request_keep(use->request, "%s%s", buffer_text(&escaped), names[stream]);
    buffer_free(&escaped);
    return size ? NULL : use_needs(use, *names[0] == '/' ? "a directory" : "a file name");
}

static char *set_directory(const struct use *use, const char *directory)
{
    return set_files(use, directory, (const char *[]){"/1/rank.%R/stdout", "/1/rank.%R/stderr"});
}

char *take_output_directory(const struct use *use)
{
    return set_directory(use, use->value);
}

char *take_output(const struct use *use)
{
    struct request *request = use->request;
    char *error = NULL;
    for (char *rest = use_copy(use); rest && !error;) {
        char *value = strsep(&rest, ","), *word = strsep(&value, "=");
        if (value && use_choice("dir|directory", word) >= 0)
            error = set_directory(use, value);
        else if (value && use_choice("file", word) >= 0)
            error = set_files(use, value, (const char *[]){".%j.%R.out", ".%j.%R.err"});
        else if (!value && use_choice("tag", word) >= 0)
            request->label = TAG_LABEL;
        else if (!value && use_choice("timestamp", word) >= 0)
            request->stamp = STAMP_TAGGED;
        else if (!value && use_choice("merge|merge-stderr-to-stdout", word) >= 0)
            request->plan.output.merge = true;
        else
            error = use_refuse(use, "use tag, timestamp, merge, dir=DIR or file=NAME");
    }
    return error;
}
