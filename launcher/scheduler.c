#include "launcher/scheduler.h"

#include <stdlib.h>
#include <string.h>

#include "launcher/decode.h"
#include "launcher/hostfile.h"
#include "launcher/hostlist.h"
#include "launcher/request.h"

/* Takes the message over, which may be NULL. */
static char *blame(const char *variable, char *message)
{
    char *blamed = message ? text_format("%s: %s", variable, message) : NULL;
    free(message);
    return blamed;
}

static char *add(struct roster *roster, char *name, uint32_t slots)
{
    static char nobody[] = "";
    return roster_add(roster, &(struct host){name, nobody, 0}, (struct line){.slots = slots, .counted = true},
                      0);
}

static char *add_counted(struct roster *roster, char *name, const char *count)
{
    uint32_t slots;
    if (!count)
        return text_format("no slot count after '%s'", name);
    return text_number(count, 0, MAX_SLOTS, &slots) ? add(roster, name, slots)
                                                    : text_format("bad slot count '%s'", count);
}

/* Reads "2" or "2(x3)". */
static bool read_run(char *text, uint32_t *count, uint32_t *repeats)
{
    *repeats = 1;
    if (!text_number(strsep(&text, "("), 0, MAX_SLOTS, count))
        return false;
    return !text ||
           (*text++ == 'x' && text_number(strsep(&text, ")"), 1, MAX_HOSTS, repeats) && text && !*text);
}

static char *read_slurm_slots(uint32_t *slots, uint32_t host_count)
{
    const char *variable = "SLURM_TASKS_PER_NODE", *value = variables_get(variable);
    uint32_t per_task = 1;
    if (!value && (value = variables_get(variable = "SLURM_JOB_CPUS_PER_NODE"))) {
        const char *cpus = variables_get("SLURM_CPUS_PER_TASK");
        if (cpus && !text_number(cpus, 0, MAX_SLOTS, &per_task))
            return text_format("SLURM_CPUS_PER_TASK: bad count '%s'", cpus);
    }
    for (uint32_t i = 0; i < host_count; i++)
        slots[i] = 1;
    if (!value)
        return NULL;
    char *copy = text_copy(value);
    uint32_t filled = 0, count, repeats;
    bool good = true;
    for (char *rest = copy; rest && (good = read_run(strsep(&rest, ","), &count, &repeats));)
        for (; repeats && filled <= host_count; repeats--, filled++)
            if (filled < host_count)
                slots[filled] = GREATER(count / GREATER(per_task, 1), count > 0);
    free(copy);
    if (!good)
        return text_format("%s: bad slot counts '%s'", variable, value);
    if (filled != host_count)
        return text_format("%s: '%s' does not fit the allocation's %u hosts", variable, value, host_count);
    return NULL;
}

static char *read_slurm(struct roster *roster, const char *variable, const char *value)
{
    struct strings patterns = {0}, names = {0};
    char *error = NULL;
    hostlist_split(value, &patterns);
    for (uint32_t i = 0; i < patterns.count && !error; i++)
        error = blame(variable, names.count > MAX_HOSTS ? text_format("more than %d hosts", MAX_HOSTS)
                                                        : hostlist_expand(patterns.items[i], &names));
    uint32_t *slots = mem_new(names.count, sizeof *slots);
    if (!error)
        error = read_slurm_slots(slots, names.count);
    for (uint32_t i = 0; i < names.count && !error; i++)
        error = blame(variable, add(roster, names.items[i], slots[i]));
    free(slots);
    strings_free(&names);
    strings_free(&patterns);
    return error;
}

static char *read_hostfile(struct roster *roster, const char *variable, const char *value)
{
    return blame(variable, hostfile_read(roster, value));
}

static char *read_words(struct roster *roster, const char *value, bool counted)
{
    struct strings words = {0};
    char *error = NULL;
    strings_split(&words, value, " \t\n");
    for (uint32_t i = 0; i < words.count && !error; i += 1 + counted)
        error = add_counted(roster, words.items[i], counted ? words.items[i + 1] : "1");
    strings_free(&words);
    return error;
}

static char *read_pairs(struct roster *roster, const char *variable, const char *value)
{
    return blame(variable, read_words(roster, value, true));
}

static char *read_names(struct roster *roster, const char *variable, const char *value)
{
    return blame(variable, read_words(roster, value, false));
}

/* Unlike in a hostfile, whatever follows the second column is known to be SGE's. */
static char *read_columns(struct roster *roster, const char *variable, const char *value)
{
    char *error = NULL, *text = decode_file("hostfile", value, &error), *rest = text;
    for (uint32_t number = 1; rest && !error; number++) {
        char *words, *name = strtok_r(strsep(&rest, "\n"), " \t", &words);
        char *mistake = name ? add_counted(roster, name, strtok_r(NULL, " \t", &words)) : NULL;
        if (mistake)
            error = text_format("%s:%u: %s", value, number, mistake);
        free(mistake);
    }
    free(text);
    return blame(variable, error);
}

static const struct source {
    const char *variable;
    char *(*read)(struct roster *roster, const char *variable, const char *value);
} sources[] = {
    {"SLURM_JOB_NODELIST", read_slurm}, {"SLURM_NODELIST", read_slurm},       {"PBS_NODEFILE", read_hostfile},
    {"LSB_MCPU_HOSTS", read_pairs},     {"LSB_DJOB_HOSTFILE", read_hostfile}, {"LSB_HOSTS", read_names},
    {"PE_HOSTFILE", read_columns},
};

static const struct source *find_source(void)
{
    for (size_t i = 0; i < COUNT(sources); i++)
        if (variables_get(sources[i].variable))
            return &sources[i];
    return NULL;
}

const char *scheduler_variable(void)
{
    const struct source *source = find_source();
    return source ? source->variable : NULL;
}

bool scheduler_is_slurm(void)
{
    const struct source *source = find_source();
    return source && source->read == read_slurm;
}

char *scheduler_read(struct roster *roster)
{
    const struct source *source = find_source();
    if (!source)
        return NULL;
    char *error = source->read(roster, source->variable, variables_get(source->variable));
    return error || roster->host_count ? error : text_format("%s: no hosts", source->variable);
}
