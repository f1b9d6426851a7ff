#include "plan/allocation.h"

#include <stdlib.h>
#include <string.h>

#include "common/hostlist.h"
#include "plan/hostfile.h"
#include "plan/textfile.h"

static char *add(struct hostset *hostset, char *name, uint32_t slots)
{
    return hostset_add(hostset, &(struct host){name, .user = text_none},
                       (struct line){.slots = slots, .counted = true}, 0);
}

static char *add_counted(struct hostset *hostset, char *name, const char *count)
{
    uint32_t slots;
    if (!count)
        return text_format("no slot count after '%s'", name);
    return text_number(count, 0, MAX_SLOTS, &slots) ? add(hostset, name, slots)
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

/* `*variable` becomes the one that is to blame for an error. */
static char *read_slurm_slots(uint32_t *slots, uint32_t host_count, const char **variable)
{
    const char *name = "SLURM_TASKS_PER_NODE", *value = text_variable(name), *cpus = NULL;
    if (!value && (value = text_variable(name = "SLURM_JOB_CPUS_PER_NODE")))
        cpus = text_variable("SLURM_CPUS_PER_TASK");
    uint32_t per_task = 1, filled = 0, count, repeats;
    if (cpus && !text_number(cpus, 0, MAX_SLOTS, &per_task)) {
        *variable = "SLURM_CPUS_PER_TASK";
        return text_format("bad count '%s'", cpus);
    }
    char *copy = value ? text_copy(value) : text_format("1(x%u)", host_count);
    bool good = true;
    for (char *rest = copy; rest && (good = read_run(strsep(&rest, ","), &count, &repeats));)
        for (; repeats && filled <= host_count; repeats--, filled++)
            if (filled < host_count)
                slots[filled] = GREATER(count / GREATER(per_task, 1), count > 0);
    free(copy);
    if (!value || (good && filled == host_count))
        return NULL;
    *variable = name;
    return good ? text_format("'%s' does not fit the allocation's %u hosts", value, host_count)
                : text_format("bad slot counts '%s'", value);
}

static char *read_slurm(struct hostset *hostset, const char *value, const char **variable)
{
    struct strings patterns = {0}, names = {0};
    char *error = NULL;
    hostlist_split(value, &patterns);
    for (uint32_t i = 0; i < patterns.count && !error; i++)
        if (!(error = hostlist_expand(patterns.items[i], &names)) && names.count > MAX_HOSTS)
            error = text_format("more than %d hosts", MAX_HOSTS);
    uint32_t *slots = mem_new(names.count, sizeof *slots);
    if (!error)
        error = read_slurm_slots(slots, names.count, variable);
    for (uint32_t i = 0; i < names.count && !error; i++)
        error = add(hostset, names.items[i], slots[i]);
    free(slots);
    strings_free(&names);
    strings_free(&patterns);
    return error;
}

static char *read_words(struct hostset *hostset, const char *value, bool counted)
{
    struct strings words = {0};
    char *error = NULL;
    strings_split(&words, value, " \t\n");
    for (uint32_t i = 0; i < words.count && !error; i += 1 + counted)
        error = add_counted(hostset, words.items[i], counted ? words.items[i + 1] : "1");
    strings_free(&words);
    return error;
}

/* Unlike in a hostfile, whatever follows the second column is known to be SGE's. */
static char *read_columns(struct hostset *hostset, const char *path)
{
    char *error = NULL, *text = textfile_read("hostfile", path, &error), *rest = text;
    for (uint32_t number = 1; rest && !error; number++) {
        char *words, *name = strtok_r(strsep(&rest, "\n"), " \t", &words);
        if (name)
            error = textfile_locate(path, number, add_counted(hostset, name, strtok_r(NULL, " \t", &words)));
    }
    free(text);
    return error;
}

/* The first that is set counts. */
static const struct source {
    const char *variable;
    enum { NONE, SLURM, HOSTFILE, PAIRS, NAMES, COLUMNS } form;
} sources[] = {
    {"SLURM_JOB_NODELIST", SLURM},   {"SLURM_NODELIST", SLURM},
    {"PBS_NODEFILE", HOSTFILE},      {"LSB_MCPU_HOSTS", PAIRS},
    {"LSB_DJOB_HOSTFILE", HOSTFILE}, {"LSB_HOSTS", NAMES},
    {"PE_HOSTFILE", COLUMNS},        {NULL, NONE},
};

static const struct source *find_source(void)
{
    const struct source *source = sources;
    while (source->variable && !text_variable(source->variable))
        source++;
    return source;
}

const char *allocation_variable(void)
{
    return find_source()->variable;
}

bool allocation_is_slurm(void)
{
    return find_source()->form == SLURM;
}

char *allocation_read(struct hostset *hostset)
{
    const struct source *source = find_source();
    if (source->form == NONE)
        return NULL;
    const char *variable = source->variable, *value = text_variable(variable);
    char *mistake = source->form == SLURM      ? read_slurm(hostset, value, &variable)
                    : source->form == HOSTFILE ? hostfile_read(hostset, value)
                    : source->form == COLUMNS  ? read_columns(hostset, value)
                                               : read_words(hostset, value, source->form == PAIRS);
    if (!mistake && !hostset->host_count)
        mistake = text_copy("no hosts");
    return textfile_locate(variable, 0, mistake);
}
