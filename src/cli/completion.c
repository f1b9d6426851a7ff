/* Shell completion scripts, written from the table of options so that they cannot drift from it. */
#include <string.h>

#include "cli/options.h"

/* How each shell completes a value, by the value's name in the table. */
static const struct kind {
    const char *names;
    const char *bash, *zsh, *fish;
} kinds[] = {
    {"FILE|PATH|PROGRAM", "-f", "_files", "-rF"},
    {"DIR", "-d", "_files -/", "-xa '(__fish_complete_directories)'"},
    {"HOSTS", "-A hostname", "_hosts", "-xa '(__fish_print_hostnames)'"},
    {"NAMES|NAME=VALUE|NAME[=VALUE]", "-e", "_parameters", "-xa '(set -nx)'"},
    {"SIG JOB", "-A signal", "_signals", "-x"},
};

static const struct kind *kind_of(const struct option *option)
{
    static const struct kind other = {"", "-W ''", " ", "-x"};
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (use_choice(kinds[i].names, option->values) >= 0)
            return &kinds[i];
    return &other;
}

/* With each of the bytes in `from` replaced by `to`. */
static void put_replaced(struct buffer *out, const char *text, const char *from, const char *to)
{
    for (; *text; text++)
        put_raw(out, strchr(from, *text) ? to : text, strchr(from, *text) ? strlen(to) : 1);
}

static void put_choices(struct buffer *out, const char *before, const struct option *option,
                        const char *after)
{
    put_text(out, before);
    put_replaced(out, option->values, "|", " ");
    put_text(out, after);
}

static void put_bash(struct buffer *out, const struct option *option, const char *name)
{
    put_format(out, "            %s) ", name);
    if (strchr(option->values, '|'))
        put_choices(out, "how=(-W '", option, "') ");
    else if (*option->values)
        put_format(out, "how=(%s) ", kind_of(option)->bash);
    if (option->traits & OPTION_PAIR)
        put_text(out, "left=pair");
    else
        put_format(out, "left=%d", (*option->values != '\0') + (strchr(option->values, ' ') != NULL));
    put_text(out, " ;;\n");
}

static void put_zsh(struct buffer *out, const struct option *option, const char *name)
{
    put_format(out, "    '*%s[", name);
    for (const char *at = option->text; *at; at++)
        put_format(out, "%s%c", *at == '\'' ? "'\\'" : strchr("[]:", *at) ? "\\" : "", *at);
    put_u8(out, ']');
    if (strchr(option->values, '|'))
        put_choices(out, ":value:(", option, ")");
    else if (*option->values)
        put_format(out, ":value:%s%s", kind_of(option)->zsh, strchr(option->values, ' ') ? ":value: " : "");
    put_text(out, "' \\\n");
}

static void put_fish(struct buffer *out, const struct option *option, const char *name)
{
    put_format(out, "complete -c mpilite %s %s -d '", name[1] == '-' ? "-l" : "-o", name + strspn(name, "-"));
    put_replaced(out, option->text, "'", "\\'");
    if (strchr(option->values, '|'))
        put_choices(out, "' -xa '", option, "'\n");
    else
        put_format(out, "' %s\n", *option->values ? kind_of(option)->fish : "");
}

static void put_name(struct buffer *out, const struct option *option, const char *name)
{
    (void)option;
    put_format(out, "%s ", name);
}

static void put_each(struct buffer *out, void (*put)(struct buffer *, const struct option *, const char *))
{
    for (const struct option *option = options; option < options + option_count; option++) {
        struct strings names = option_spellings(option);
        for (uint32_t i = 0; i < names.count && option_is_taken(option); i++)
            put(out, option, names.items[i]);
        strings_free(&names);
    }
}

/* Bash has no parser of its own, so the script walks the words as mpilite does. */
static void write_bash(struct buffer *out)
{
    put_text(out,
             "_mpilite() {\n"
             "    local IFS=$' \\t\\n' word words how=() left=0 program= line=${COMP_LINE:0:COMP_POINT}\n"
             "    read -ra words <<<\"${line% *}\"\n"
             "    for word in \"${words[@]:1}\"; do\n"
             "        if [[ $left == pair ]]; then\n"
             "            [[ $word == *=* ]] && left=0 || left=1 how=(-W '')\n"
             "        elif ((left)); then\n"
             "            left=$((left - 1)) how=(-W '')\n"
             "        elif [[ $word == : ]]; then\n"
             "            program=\n"
             "        elif [[ ! $program ]]; then\n"
             "            case $word in\n");
    put_each(out, put_bash);
    put_text(out, "            -* | *=*) ;;\n"
                  "            *) program=$word ;;\n"
                  "            esac\n"
                  "        fi\n"
                  "    done\n"
                  "    if [[ $left != 0 ]]; then :\n"
                  "    elif [[ $program ]]; then how=(-f)\n"
                  "    elif [[ $2 == -* ]]; then how=(-W '");
    put_each(out, put_name);
    put_text(out, "')\n"
                  "    else how=(-c)\n"
                  "    fi\n"
                  "    mapfile -t COMPREPLY < <(compgen \"${how[@]}\" -- \"$2\")\n"
                  "}\n"
                  "complete -o filenames -F _mpilite mpilite\n");
}

static void write_zsh(struct buffer *out)
{
    put_text(out, "#compdef mpilite\n_mpilite() {\n  _arguments -S \\\n");
    put_each(out, put_zsh);
    put_text(out,
             "    '(-)1:program:_command_names -e' '*::argument:_files'\n}\n"
             "if [[ $funcstack[1] == _mpilite ]]; then _mpilite \"$@\"; else compdef _mpilite mpilite; fi\n");
}

static void write_fish(struct buffer *out)
{
    put_each(out, put_fish);
    put_text(out, "complete -c mpilite -a '(__fish_complete_command)'\n");
}

char *take_completion(const struct use *use)
{
    /* In the order of the option's choices. */
    static void (*const writers[])(struct buffer *) = {write_bash, write_zsh, write_fish};
    int shell = use_choice(use->option->values, use->value);
    if (shell < 0)
        return use_needs(use, use->option->values);
    struct buffer text = {0};
    writers[shell](&text);
    return use_answer(use, &text);
}
