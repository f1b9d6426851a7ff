/* The options that are answered at once: --help and --version. */
#include <string.h>

#include "cli/options.h"

enum { TEXT_COLUMN = 25, WIDTH = 66 };

static void put_common(struct buffer *text, const struct option *option)
{
    size_t start = text->size;
    put_format(text, option->traits & OPTION_OPTIONAL ? "  %.*s [%s]" : "  %.*s %s",
               (int)strcspn(option->names, " "), option->names,
               strchr(option->values, '|') ? "WORD" : option->values);
    put_format(text, "%*s%s\n", TEXT_COLUMN - (int)(text->size - start), "", option->text);
}

/* All of a row's spellings, variables too. A row with no effect shows only its options, and not its many
 * patterns. */
static void put_whole(struct buffer *text, const struct option *option)
{
    struct strings names = option_spellings(option);
    if (option_is_taken(option) && option->action != take_elsewhere) {
        strings_free(&names);
        strings_split(&names, option->names, " ");
    }
    for (size_t i = 0, start = text->size; i < names.count; i++) {
        if (text->size - start + strlen(names.items[i]) > WIDTH)
            start = (put_u8(text, '\n'), text->size);
        put_format(text, " %s%s%s", names.items[i] + (*names.items[i] == '!'),
                   *names.items[i] == '!' ? "=0" : "", i + 1 < names.count ? "," : "");
    }
    const char *kind = option->action == take_alias     ? "the same as "
                       : option->action == take_warning ? "has no effect: "
                       : option->action == take_refusal ? "is refused: "
                                                        : "";
    if (names.count)
        put_format(text, " %s\n        %s%s\n", option->values, kind,
                   option->text ? option->text : "is not needed, and ignored");
    strings_free(&names);
}

char *take_help(const struct use *use)
{
    struct buffer text = {0};
    bool all = use->value && text_equal(use->value, "all");
    put_text(&text, "Usage: mpilite [options] [VAR=value ...] program [args] [: program ...]\n"
                    "Starts an MPI job here, or on other hosts through ssh.\n\n");
    for (const struct option *option = options; option < options + option_count; option++)
        if (all)
            put_whole(&text, option);
        else if (option->traits & OPTION_COMMON)
            put_common(&text, option);
    put_text(&text, "\nJOB is an id from --jobs, a name, a launcher's pid, or all.\n");
    put_text(&text, all ? "Names in capitals are variables, and other names without a dash are Open MPI's.\n"
                        : "--help all lists every option, those of other launchers too.\n");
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
