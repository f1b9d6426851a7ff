#include "common/environ.h"

#include <stdlib.h>
#include <string.h>

/* Before a name: the user's own value of a variable that ORIGIN_NODE has replaced. */
#define REPLACED "MPILITE_REPLACED_"

/* Names joined by blanks; a last * stands for any ending. The first match decides. */
static const struct {
    enum environ_class class;
    const char *names;
} classes[] = {
    {ENVIRON_LOGIN,
     "HOSTNAME HOST HOSTTYPE MACHTYPE OSTYPE HOME USER LOGNAME SHELL MAIL TMPDIR TMP OLDPWD SHLVL _ "
     "DISPLAY WAYLAND_DISPLAY XAUTHORITY SSH_* XDG_RUNTIME_DIR XDG_SESSION_* "
     "DBUS_SESSION_BUS_ADDRESS KRB5CCNAME TMUX* STY GPG_TTY " REPLACED "*"},
    {ENVIRON_DEVICE,
     "CUDA_VISIBLE_DEVICES HIP_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK"},
    /* With these, a rank would join the enclosing MPI job. */
    {ENVIRON_ENCLOSING,
     "PMI_* PMIX_SERVER_* PMIX_NAMESPACE PMIX_RANK PMIX_ID PMIX_NODEID PMIX_HOSTNAME "
     "PMIX_VERSION PMIX_GDS_* PMIX_PTL_* "
     "PMIX_SECURITY_MODE PMIX_BFROP_* PMIX_DSTORE_* PMIX_SYSTEM_TMPDIR PMIX_LAUNCHER_* "
     "PMIX_KEEPALIVE_PIPE PMIX_PARAM_FILE_PASSED "
     "HYDI_* HYDRA_BSTRAP_* MPI_LOCAL* MPIR_CVAR_CH3_INTERFACE_HOSTNAME I_MPI_INFO_* "
     "I_MPI_PIN_INFO I_MPI_PIN_MAPPING I_MPI_HYDRA_UUID OMPI_COMM_WORLD_* OMPI_UNIVERSE_SIZE "
     "OMPI_MCA_orte_* OMPI_MCA_ess* MV2_COMM_WORLD_* MPIRUN_* FLUX_PMI_*"},
    /* With these, it would take itself for a task of the scheduler's step. */
    {ENVIRON_ENCLOSING,
     "SLURM_PROCID SLURM_LOCALID SLURM_NODEID SLURM_GTIDS SLURM_STEPID SLURM_STEP_* SLURM_TASK_PID "
     "SLURM_SRUN_* SLURM_CPU_BIND* SLURM_PMI* SLURM_MPI_TYPE SLURMD_NODENAME PBS_TASKNUM "
     "PBS_NODENUM PBS_VNODENUM LSB_TASKID LSB_TASKINDEX I_MPI_PMI_LIBRARY"},
};

static bool matches(const char *pattern, const char *entry)
{
    while (*entry && *entry != ' ' && *pattern == *entry) {
        pattern++;
        entry++;
    }
    return *pattern == '*' || ((!*pattern || *pattern == ' ') && (!*entry || *entry == '='));
}

/* Every variable is classified several times in a launch, so the table is split into its names only once. */
enum environ_class environ_classify(const char *entry)
{
    static struct name {
        const char *pattern;
        enum environ_class class;
    } * names;
    static size_t count;
    for (size_t i = 0, known = count; !known && i < COUNT(classes); i++)
        for (const char *at = classes[i].names; *at; at += strcspn(at, " "), at += *at == ' ')
            *APPEND(names, count) = (struct name){at, classes[i].class};
    /* Sites point this one at Slurm's PMI library, which mpilite does not serve, and users at libpmix. */
    if (*entry == 'I' && text_starts(entry, "I_MPI_PMI_LIBRARY=") && strstr(entry, "libpmix"))
        return ENVIRON_ORDINARY;
    for (size_t i = 0; i < count; i++)
        if (*names[i].pattern == *entry && matches(names[i].pattern, entry))
            return names[i].class;
    return ENVIRON_ORDINARY;
}

/*
 * The list has a word for each variable: its name, a mark for its origin, and a hash of the entry. So a value
 * that the user has changed since is the user's. Open MPI passes names with this prefix on in a spawn.
 */
#define LIST "OMPI_MCA_mpilite_set"

static struct reader name_of(const char *entry)
{
    return reader_of(entry, strcspn(entry, "="));
}

static void put_list_word(struct buffer *list, const char *entry, enum origin origin)
{
    put_raw(list, entry, name_of(entry).size);
    put_u8(list, origin == ORIGIN_NODE ? '@' : ':');
    for (uint32_t hash = text_hash(entry, strlen(entry)); hash; hash >>= 4)
        put_u8(list, (uint8_t) "0123456789abcdef"[hash & 15]);
}

static struct table read_list(char *const *entries)
{
    struct table listed = {0};
    struct strings words = {0};
    for (; entries && *entries; entries++)
        if (text_starts(*entries, LIST "="))
            strings_split(&words, *entries + strlen(LIST "="), ",");
    for (uint32_t i = 0; i < words.count; i++)
        table_set_index(&listed, reader_of(words.items[i], strlen(words.items[i])), i);
    strings_free(&words);
    return listed;
}

static bool is_listed(const struct table *listed, const char *entry, enum origin origin)
{
    struct buffer word = {0};
    put_list_word(&word, entry, origin);
    bool found = table_get_index(listed, reader_of(word.data, word.size)) != NO_INDEX;
    buffer_free(&word);
    return found;
}

/* The origin of an inherited entry. Any that a new job must not get is ORIGIN_FORCED. */
static enum origin origin_of(const struct table *listed, const char *entry)
{
    if (environ_classify(entry) == ENVIRON_ENCLOSING || text_starts(entry, LIST "="))
        return ORIGIN_FORCED;
    return !listed->count                            ? ORIGIN_USER
           : is_listed(listed, entry, ORIGIN_FORCED) ? ORIGIN_FORCED
           : is_listed(listed, entry, ORIGIN_NODE)   ? ORIGIN_NODE
                                                     : ORIGIN_USER;
}

/* The user's own NAME=VALUE in whose place this entry stands, or NULL. */
static const char *replaced_by(char *const *entries, const char *entry)
{
    for (; *entries; entries++)
        if (text_starts(*entries, REPLACED) &&
            strncmp(*entries + strlen(REPLACED), entry, name_of(entry).size + 1) == 0)
            return *entries + strlen(REPLACED);
    return NULL;
}

struct strings environ_of_user(char *const *entries)
{
    struct strings own = {0};
    struct table listed = read_list(entries);
    for (char *const *entry = entries; entry && *entry; entry++) {
        enum origin origin = origin_of(&listed, *entry);
        const char *users = origin == ORIGIN_USER   ? *entry
                            : origin == ORIGIN_NODE ? replaced_by(entries, *entry)
                                                    : NULL;
        if (users)
            strings_add(&own, users);
    }
    table_free(&listed);
    return own;
}

/* Takes the entry over. */
static void set(struct environment *environment, enum origin origin, char *entry)
{
    struct strings *entries = &environment->entries;
    uint32_t index = table_get_index(&environment->places, name_of(entry));
    if (index >= entries->count) {
        table_set_index(&environment->places, name_of(entry), entries->count);
        environment->origins = mem_grow(environment->origins, entries->count, 1);
        environment->origins[entries->count] = origin;
        strings_take(entries, entry);
    } else if (origin != ORIGIN_DEFAULT) {
        free(entries->items[index]);
        entries->items[index] = entry;
        environment->origins[index] = origin;
    } else {
        free(entry);
    }
}

void environment_set(struct environment *environment, enum origin origin, const char *format, ...)
{
    char *entry;
    FORMAT_INTO(entry, format);
    uint32_t index = table_get_index(&environment->places, name_of(entry));
    if (origin == ORIGIN_NODE && index < environment->entries.count &&
        environment->origins[index] == ORIGIN_USER)
        set(environment, ORIGIN_NODE, text_format(REPLACED "%s", environment->entries.items[index]));
    set(environment, origin, entry);
}

/* Whether an enclosing job has already made this node's value out of the user's entry. */
static bool is_adapted(const struct environment *environment, const char *entry)
{
    uint32_t index = table_get_index(&environment->places, name_of(entry));
    if (index >= environment->entries.count || environment->origins[index] != ORIGIN_NODE)
        return false;
    const char *users = replaced_by(environment->entries.items, entry);
    return users && text_equal(users, entry);
}

struct environment environment_begin(char *const *login, bool bare, const struct strings *given)
{
    struct environment environment = {0};
    struct table listed = read_list(login);
    for (; login && *login; login++) {
        enum origin origin = origin_of(&listed, *login);
        if (origin != ORIGIN_FORCED &&
            (!bare || environ_classify(*login) == ENVIRON_LOGIN || text_starts(*login, "PATH=")))
            set(&environment, origin, text_copy(*login));
    }
    /* Forwarded variables come first, so an entry that comes again was asked for on the command line. */
    for (uint32_t i = 0; i < given->count; i++)
        if (!is_adapted(&environment, given->items[i]) ||
            strings_have(&(struct strings){given->items, i}, given->items[i]))
            set(&environment, ORIGIN_USER, text_copy(given->items[i]));
    table_free(&listed);
    return environment;
}

void environment_free(struct environment *environment)
{
    strings_free(&environment->entries);
    free(environment->origins);
    table_free(&environment->places);
    *environment = (struct environment){0};
}

/* The last entry takes its place. */
static void remove_at(struct environment *environment, uint32_t index)
{
    char **items = environment->entries.items, *removed = items[index];
    uint32_t last = --environment->entries.count;
    table_set_index(&environment->places, name_of(items[last]), index);
    table_remove(&environment->places, name_of(removed));
    environment->origins[index] = environment->origins[last];
    items[index] = items[last];
    items[last] = NULL;
    free(removed);
}

void environment_unset(struct environment *environment, const char *name)
{
    uint32_t index = table_get_index(&environment->places, name_of(name));
    if (index != NO_INDEX)
        remove_at(environment, index);
}

void environment_yield_to(struct environment *environment, const struct strings *others)
{
    for (uint32_t i = 0; i < others->count; i++) {
        uint32_t index = table_get_index(&environment->places, name_of(others->items[i]));
        if (index != NO_INDEX && environment->origins[index] == ORIGIN_DEFAULT)
            remove_at(environment, index);
    }
}

/* Adds the entries whose names `over` lacks. Returns where the next one goes. */
static char **add_entries(char **next, struct buffer *list, const struct environment *environment,
                          const struct table *over)
{
    for (uint32_t i = 0; i < environment->entries.count; i++) {
        char *entry = environment->entries.items[i];
        if (table_get_index(over, name_of(entry)) != NO_INDEX || text_starts(entry, LIST "="))
            continue;
        *next++ = entry;
        if (environment->origins[i] == ORIGIN_USER)
            continue;
        put_text(list, list->size ? "," : LIST "=");
        put_list_word(list, entry, environment->origins[i]);
    }
    return next;
}

char **environment_join(const struct environment *shared, const struct environment *own, struct buffer *list)
{
    char **all = mem_new((size_t)shared->entries.count + own->entries.count + 2, sizeof *all);
    char **next = add_entries(add_entries(all, list, shared, &own->places), list, own, &(struct table){0});
    *next = list->size ? buffer_text(list) : NULL;
    return all;
}

void put_environment(struct buffer *buffer, const struct environment *environment)
{
    put_u32(buffer, environment->entries.count);
    for (uint32_t i = 0; i < environment->entries.count; i++) {
        put_u8(buffer, environment->origins[i]);
        put_string(buffer, environment->entries.items[i]);
    }
}

struct environment get_environment(struct reader *reader)
{
    struct environment environment = {0};
    for (uint32_t count = get_count(reader, 1); count > 0 && !reader->bad; count--) {
        enum origin origin = get_u8(reader);
        set(&environment, origin, text_copy(get_string(reader)));
    }
    return environment;
}
