/* Walks the words: [options] [VAR=value ...] program [args], and again after each ':'. */
#include <ctype.h>
#include <string.h>

#include "base/file.h"
#include "cli/options.h"
#include "plan/hostfile.h"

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
    if (!use->value && option->traits & OPTION_OPTIONAL &&
        (words->at == words->end || text_starts(*words->at, "--") ||
         (**words->at == '-' && option_find(*words->at, strlen(*words->at)))))
        return NULL;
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
    if (!use.option)
        return option_unknown(name);
    char *error = read_values(&use, words);
    if (error)
        return error;
    use.value = use.value ? use_copy(&use) : NULL;
    use.second = use.second ? request_keep(request, "%s", use.second) : NULL;
    if (!request->launch_option && !(use.option->traits & OPTION_CONTROL))
        request->launch_option = name;
    if (request->segment_count &&
        use.option->chooses & (CHOSE_MAPPING | CHOSE_BINDING | CHOSE_WIDTH | CHOSE_PER_NODE))
        strings_add_format(&request->warnings, "%s holds for every program, not only for the next one", name);
    return option_apply(&use);
}

/* Whether the next words may be mpirun_rsh's: a host for each rank, and then more. */
static bool looks_like_hosts(const struct request *request, struct words words)
{
    const struct segment *segment = &request->segment;
    if (request->segment_count || !segment->count || (size_t)(words.end - words.at) <= segment->count ||
        request->hostfile || request->job.hosts.host_count || segment->hosts.host_count)
        return false;
    for (uint32_t i = 0; i < segment->count; i++)
        if (!hostset_is_name(words.at[i]) && !hostset_is_address(words.at[i]))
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

static bool is_lettered(const char *word)
{
    return text_equal(word, "C") || text_equal(word, "N");
}

/* LAM's C, N, n0-3 or c0,2: before a program, and only if no program has that name. */
static bool is_location(struct words words)
{
    const char *word = *words.at;
    bool numbered = (*word == 'n' || *word == 'c') && isdigit((unsigned char)word[1]) &&
                    !word[1 + strspn(word + 1, "0123456789,-")];
    return (numbered || is_lettered(word)) && words.end - words.at > 1 && !is_colon(words.at[1]) &&
           !file_is_program(word, ":.");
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
        if ((*literal = text_equal(word, "--"))) {
            words->at++;
        } else if (*word == '-' && word[1]) {
            error = read_option(request, words);
        } else if (is_assignment(word)) {
            strings_add(&request->segment.env, *words->at++);
        } else if (!is_lettered(word) && looks_like_hosts(request, *words)) {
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

char *words_read(struct request *request, char **first_word, size_t count)
{
    struct words words = {first_word, first_word + count};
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

char *words_make_job_wide(struct request *request)
{
    struct segment *job = &request->job, *segment = &request->segment;
    strings_add_all(&job->env, &segment->env);
    if (segment->directory)
        job->directory = segment->directory;
    if (segment->path)
        job->path = segment->path;
    if (segment->forward) {
        if (job->forward != segment->forward)
            strings_free(&job->names);
        job->forward = segment->forward;
        strings_add_all(&job->names, &segment->names);
    }
    char *error = hostset_join(&job->hosts, &segment->hosts);
    segment_free(segment);
    *segment = (struct segment){.count = segment->count, .soft = segment->soft};
    return error;
}
