/* The options that are answered at once: --help and --version. */
#include <string.h>

#include "cli/options.h"

enum { TEXT_COLUMN = 25 };

char *take_help(const struct use *use)
{
    struct buffer text = {0};
    put_text(&text, "Usage: mpilite [options] [VAR=value ...] program [args] [: program ...]\n"
                    "Starts an MPI job here, or on other hosts through ssh.\n\n");
    for (const struct option *option = options; option < options + option_count; option++) {
        if (!(option->traits & OPTION_COMMON))
            continue;
        size_t start = text.size;
        put_format(&text, "  %.*s %s", (int)strcspn(option->names, " "), option->names,
                   strchr(option->values, '|') ? "WORD" : option->values);
        put_format(&text, "%*s%s\n", TEXT_COLUMN - (int)(text.size - start), "", option->text);
    }
    put_text(&text, "\nJOB is an id from --jobs, a name, a launcher's pid, or all.\n"
                    "Most options of other launchers work too; see 'man mpilite' for all of them.\n");
    return use_answer(use, &text);
}

char *take_version(const struct use *use)
{
    struct buffer text = {0};
    put_text(&text, "mpilite " VERSION "\n");
    /* Tools such as Horovod look for these names, to learn which options they may give. */
    if (use->request->alias)
        put_text(&text, "It accepts the options of Open MPI, MPICH (HYDRA) and Intel(R) MPI.\n");
    if (use->option->least)
        put_format(&text, "Protocols: PMI-1, PMI-2, PMIx\nLimits: %d ranks, %d hosts\n", MAX_RANKS,
                   MAX_HOSTS);
    return use_answer(use, &text);
}
