/* Walks the words: [options] [VAR=value ...] program [args], and again after each ':'. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "launcher/decode.h"
#include "launcher/hostfile.h"
#include "launcher/options.h"

/* The words that are left. */
struct words {
    char **at, **end;
};

static bool is_colon(const char *word)
{
    return text_equal(word, ":");
}

static bool is_assignment(const char *word)
{
    size_t size = 0;
    while (isalnum((unsigned char)word[size]) || word[size] == '_')
        size++;
    return size && word[size] == '=' && !isdigit((unsigned char)*word);
}

static char *read_values(struct use *use, struct words *words)
{
    const struct option *option = use->option;
    if (!*option->values)
        return use->value && option->action != take_refusal ? text_format("%s takes no value", use->name)
                                                            : NULL;
    if (!use->value && words->at < words->end)
        use->value = *words->at++;
    bool two = strchr(option->values, ' ') ||
               (use->value && option->traits & OPTION_PAIR && !strchr(use->value, '='));
    if (two && words->at < words->end)
        use->second = *words->at++;
    if (two && !use->second)
        return text_format("%s needs %s", use->name,
                           option->traits & OPTION_PAIR ? "NAME=VALUE or NAME VALUE" : option->values);
    return use->value ? NULL : text_format("%s needs a value", use->name);
}

static char *read_option(struct request *request, struct words *words)
{
    const char *word = *words->at++;
    size_t size = strcspn(word, "=");
    char *name = request_keep(request, "%.*s", (int)size, word);
    struct use use = {request, option_find(name, size), name, word[size] ? word + size + 1 : NULL, NULL};
    char *error = use.option ? read_values(&use, words) : option_unknown(name);
    if (use.option && !error) {
        use.value = use.value ? request_keep(request, "%s", use.value) : NULL;
        use.second = use.second ? request_keep(request, "%s", use.second) : NULL;
        error = option_apply(&use);
        if (!request->launch_option && !(use.option->traits & OPTION_CONTROL))
            request->launch_option = name;
    }
    return error;
}

/* Whether the next words may be mpirun_rsh's: a host for each rank, and then more. */
static bool looks_like_hosts(const struct request *request, struct words words)
{
    const struct segment *segment = &request->segment;
    if (request->segment_count || !segment->count || (size_t)(words.end - words.at) <= segment->count ||
        request->hostfile || request->job.hosts.host_count || segment->hosts.host_count)
        return false;
    for (uint32_t i = 0; i < segment->count; i++)
        if (!roster_is_name(words.at[i]) && !roster_is_address(words.at[i]))
            return false;
    return *words.at[segment->count] != '-' && !is_colon(words.at[segment->count]);
}

/* Without a sign of mpirun_rsh they stay program and arguments: a mistyped program must not become a host. */
static char *read_positional_hosts(struct request *request, struct words *words)
{
    struct buffer list = {0};
    char *error = NULL;
    for (uint32_t i = 0; i < request->segment.count; i++)
        put_format(&list, "%s%s", i ? "," : "", words->at[i]);
    if (request->chosen & CHOSE_RSH_STYLE) {
        error = hostfile_parse_list(&request->job.hosts, "hosts", buffer_text(&list));
        words->at += request->segment.count;
    } else if (!request->plan.not_found_hint) {
        request->plan.not_found_hint =
            request_keep(request, "if that is a host, use -host %s", buffer_text(&list));
    }
    buffer_free(&list);
    return error;
}

/* LAM's C, N, n0-3 or c0,2: before a program, and only if no program has that name. */
static bool is_location(struct words words)
{
    const char *word = *words.at, *path = variables_get("PATH");
    bool numbered = (*word == 'n' || *word == 'c') && isdigit((unsigned char)word[1]) &&
                    !word[1 + strspn(word + 1, "0123456789,-")];
    if (!(numbered || text_equal(word, "C") || text_equal(word, "N")) || words.end - words.at < 2 ||
        is_colon(words.at[1]))
        return false;
    char *directories = text_format("%s:.", path ? path : ""),
         *program = file_find_program(word, directories);
    bool found = program;
    free(directories);
    free(program);
    return !found;
}

static char *read_location(struct request *request, const char *word)
{
    if (word[1])
        return text_format("%s is not supported: name hosts with -host", word);
    if (*word == 'N') {
        request->per_node = 1;
        request->chosen |= CHOSE_PER_NODE;
    }
    return NULL;
}

/* Reads what stands before a program. `*literal` is set if -- ends that. */
static char *read_prelude(struct request *request, struct words *words, bool *literal)
{
    char *error = NULL;
    while (!error && words->at < words->end && request->plan.command != COMMAND_NONE && !*literal) {
        const char *word = *words->at;
        bool lettered = text_equal(word, "C") || text_equal(word, "N");
        if ((*literal = text_equal(word, "--"))) {
            words->at++;
        } else if (*word == '-' && word[1]) {
            error = read_option(request, words);
        } else if (is_assignment(word)) {
            strings_add(&request->segment.env, *words->at++);
        } else if (!lettered && looks_like_hosts(request, *words)) {
            error = read_positional_hosts(request, words);
            if (request->plan.not_found_hint)
                break;
        } else if (is_location(*words)) {
            error = read_location(request, *words->at++);
        } else {
            break;
        }
    }
    return error;
}

static char *end_segment(struct request *request)
{
    struct segment *segment = &request->segment;
    if (!*segment->argv.items[0])
        return text_copy("the program's name is empty");
    if (segment->soft && !segment->count)
        return text_copy("-soft is not supported: give the count with -n N");
    if (request->segment_count == MAX_RANKS)
        return text_format("more than %d ranks", MAX_RANKS);
    *APPEND(request->segments, request->segment_count) = *segment;
    *segment = (struct segment){0};
    return NULL;
}

/* Options with no program after them stay in `request->segment`. */
static char *read_words(struct request *request, struct words words)
{
    for (bool first = true, literal = false;; first = false, words.at++) {
        char *error = read_prelude(request, &words, &literal);
        if (error || request->plan.command == COMMAND_NONE)
            return error;
        while (words.at < words.end && (literal || !is_colon(*words.at)))
            strings_add(&request->segment.argv, *words.at++);
        if (!request->segment.argv.count && !first)
            return text_copy("no program after ':'");
        if (!request->segment.argv.count)
            return words.at < words.end ? text_copy("no program before ':'") : NULL;
        if ((error = end_segment(request)) || words.at == words.end)
            return error;
    }
}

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
        if (is_colon(words->items[i])) {
            free(words->items[i]);
            memmove(&words->items[i], &words->items[i + 1], (words->count-- - i) * sizeof *words->items);
            return;
        }
}

/* What stood on the command line holds for every line of the file. */
static void make_job_wide(struct request *request)
{
    struct segment *job = &request->job, *segment = &request->segment, before = *job;
    strings_add_all(&job->env, &segment->env);
    strings_free(&segment->env);
    if (!job->hosts.host_count) {
        job->hosts = segment->hosts;
        segment->hosts = before.hosts;
    }
    if (!job->directory) {
        job->directory = segment->directory;
        segment->directory = NULL;
    }
    if (!job->path) {
        job->path = segment->path;
        segment->path = NULL;
    }
    if (!job->forward) {
        job->forward = segment->forward;
        job->names = segment->names;
        segment->forward = before.forward;
        segment->names = before.names;
    }
}

static char *read_segment_file(struct request *request)
{
    const char *path = request->segment_file;
    if (request->segment_count || request->segment.count)
        return text_format("the programs and their counts come from '%s', so none can be given beside it",
                           path);
    make_job_wide(request);
    request->reading_segment_file = true;
    char *error = NULL, *text = decode_file("file", path, &error);
    uint32_t number = 1;
    for (const char *at = text; !error && *at && request->plan.command != COMMAND_NONE;) {
        struct strings words = {0};
        const char *start = at;
        char *mistake = split_line(&at, &words);
        if (request->segment_file_has_colons)
            drop_first_colon(&words);
        if (!mistake && words.count)
            mistake = read_words(request, (struct words){words.items, words.items + words.count});
        /* A line of options alone is for the whole job, so a count there has lost its program. */
        if (!mistake && request->segment.count)
            mistake = text_copy("no program given");
        error = decode_locate(path, number, mistake);
        make_job_wide(request);
        for (; start < at; start++)
            number += *start == '\n';
        strings_free(&words);
    }
    free(text);
    if (error || request->segment_count || request->plan.command == COMMAND_NONE)
        return error;
    return text_format("no program in '%s'", path);
}

char *segments_read(struct request *request, int argc, char **argv)
{
    if (argc < 1)
        return NULL;
    if (text_equal(text_base_name(argv[0]), "mpirun_rsh"))
        request->chosen |= CHOSE_RSH_STYLE;
    char *error = read_words(request, (struct words){argv + 1, argv + argc});
    if (!error && request->segment_file && request->plan.command != COMMAND_NONE)
        return read_segment_file(request);
    if (!request->segment_count)
        make_job_wide(request); /* for --check and --clean */
    return error;
}
