/* A file of programs, as for -configfile: each line is cut into words and read like a command line. */
#include <stdlib.h>
#include <string.h>

#include "cli/request.h"
#include "plan/textfile.h"

/* The length of a backslash that continues the line, with what follows it there; or 0. */
static size_t continuation(const char *at)
{
    size_t size = *at == '\\' ? 1 + strspn(at + 1, " \t") : 0;
    return size && (at[size] == '\n' || !at[size]) ? size + (at[size] == '\n') : 0;
}

/* Cuts one line, with its continuations, into words, and moves `*text` past it. */
static char *split_line(const char **text, struct strings *words)
{
    struct buffer word = {0};
    const char *at = *text;
    char quote = 0;
    for (bool in_word = false;; at++) {
        size_t skip = continuation(at);
        if (*at == '#' && !in_word)
            at += strcspn(at, "\n");
        bool ends_line = !*at || *at == '\n',
             ends_word = ends_line || (!quote && (skip || *at == ' ' || *at == '\t'));
        if (ends_word && in_word)
            strings_take(words, buffer_take(&word));
        if (ends_line)
            break;
        in_word = !ends_word;
        if (skip)
            at += skip - 1;
        else if (quote ? *at == quote : *at == '\'' || *at == '"')
            quote = (char)(quote ? 0 : *at);
        else if (in_word)
            put_raw(&word, at, 1);
    }
    *text = at + (*at == '\n');
    return quote ? text_format("missing closing %c", quote) : NULL;
}

static void drop_first_colon(struct strings *words)
{
    for (uint32_t i = 0; i < words->count; i++)
        if (text_equal(words->items[i], ":")) {
            free(words->items[i]);
            memmove(&words->items[i], &words->items[i + 1], (words->count-- - i) * sizeof *words->items);
            return;
        }
}

static char *read_line(struct request *request, const char **text)
{
    struct strings words = {0};
    char *error = split_line(text, &words);
    if (request->config_file_has_colons)
        drop_first_colon(&words);
    if (!error && words.count)
        error = words_read(request, words.items, words.count);
    /* A line of options alone is for the whole job, so a count there has lost its program. */
    if (!error && request->segment.count)
        error = text_copy("no program given");
    strings_free(&words);
    return error ? error : words_make_job_wide(request);
}

char *config_file_read(struct request *request)
{
    const char *path = request->config_file;
    if (request->segment_count || request->segment.count)
        return text_format("the programs and their counts come from '%s', so none can be given beside it",
                           path);
    request->reading_config_file = true;
    char *error = NULL, *text = textfile_read("file", path, &error);
    uint32_t number = 1;
    for (const char *at = text; !error && *at && request->plan.command != COMMAND_NONE;) {
        const char *start = at;
        error = textfile_locate(path, number, read_line(request, &at));
        for (; start < at; start++)
            number += *start == '\n';
    }
    free(text);
    if (error || request->segment_count || request->plan.command == COMMAND_NONE)
        return error;
    return text_format("no program in '%s'", path);
}
