#include "common/environ.h"

#include <stdlib.h>
#include <string.h>

#include "base/table.h"

/* Names joined by blanks; a last * stands for any ending. The first match decides. */
static const struct {
    enum environ_class class;
    const char *names;
} classes[] = {
    {ENVIRON_LOGIN,
     "HOSTNAME HOST HOSTTYPE MACHTYPE OSTYPE HOME USER LOGNAME SHELL MAIL TMPDIR TMP OLDPWD SHLVL _ "
     "DISPLAY WAYLAND_DISPLAY XAUTHORITY SSH_* XDG_RUNTIME_DIR XDG_SESSION_* "
     "DBUS_SESSION_BUS_ADDRESS KRB5CCNAME TMUX* STY GPG_TTY"},
    {ENVIRON_DEVICE, "CUDA_VISIBLE_DEVICES ROCR_VISIBLE_DEVICES GPU_DEVICE_ORDINAL ZE_AFFINITY_MASK"},
    /* With these, a rank would join the enclosing MPI job. */
    {ENVIRON_STALE, "PMI_* PMIX_SERVER_* PMIX_NAMESPACE PMIX_RANK PMIX_ID PMIX_NODEID PMIX_HOSTNAME "
                    "PMIX_VERSION PMIX_GDS_* PMIX_PTL_* "
                    "PMIX_SECURITY_MODE PMIX_BFROP_* PMIX_DSTORE_* PMIX_SYSTEM_TMPDIR PMIX_LAUNCHER_* "
                    "PMIX_KEEPALIVE_PIPE PMIX_PARAM_FILE_PASSED "
                    "HYDI_* HYDRA_BSTRAP_* MPI_LOCAL* MPIR_CVAR_CH3_INTERFACE_HOSTNAME I_MPI_INFO_* "
                    "I_MPI_PIN_INFO I_MPI_PIN_MAPPING I_MPI_HYDRA_UUID OMPI_COMM_WORLD_* OMPI_UNIVERSE_SIZE "
                    "OMPI_MCA_orte_* OMPI_MCA_ess* MV2_COMM_WORLD_* MPIRUN_* FLUX_PMI_*"},
    /* With these, it would take itself for a task of the scheduler's step. */
    {ENVIRON_STALE,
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

/* `places` gives the index of each name in `list`. */
static void set(struct strings *list, struct table *places, const char *entry)
{
    struct reader name = reader_of(entry, strcspn(entry, "="));
    uint32_t index = table_get_index(places, name);
    if (index >= list->count) {
        table_set_index(places, name, list->count);
        strings_add(list, entry);
    } else if (!text_equal(list->items[index], entry)) {
        free(list->items[index]);
        list->items[index] = text_copy(entry);
    }
}

/* It has this prefix so that Open MPI passes it on in a spawn, with the variables that it lists. */
#define FOR_NODE "OMPI_MCA_mpilite_added="

void environ_add_for_node(struct strings *list, const struct strings *entries)
{
    if (!entries->count)
        return;
    char *all = strings_join(entries, ";");
    struct table places = {0};
    for (uint32_t i = 0; i < list->count; i++)
        table_set_index(&places, reader_of(list->items[i], strcspn(list->items[i], "=")), i);
    for (uint32_t i = 0; i < entries->count; i++)
        set(list, &places, entries->items[i]);
    table_free(&places);
    strings_add_format(list, FOR_NODE "%s", all);
    free(all);
}

/* The entries that environ_add_for_node has put into a list. */
static struct strings added_for_node(char *const *list)
{
    struct strings added = {0};
    for (; list && *list; list++)
        if (text_starts(*list, FOR_NODE)) {
            strings_add(&added, *list);
            strings_split(&added, *list + strlen(FOR_NODE), ";");
        }
    return added;
}

/* Each entry is struck only once, so the user can still give the same value with an option. */
static bool strike(struct strings *added, const char *entry)
{
    for (uint32_t i = 0; i < added->count; i++)
        if (text_equal(added->items[i], entry)) {
            *added->items[i] = '\0';
            return true;
        }
    return false;
}

struct strings environ_merge(char *const *login, bool bare, const struct strings *entries)
{
    struct strings list = {0}, added = added_for_node(login);
    struct table places = {0};
    for (; login && *login; login++) {
        enum environ_class class = environ_classify(*login);
        if ((bare ? class == ENVIRON_LOGIN || text_starts(*login, "PATH=") : class != ENVIRON_STALE) &&
            !strike(&added, *login))
            set(&list, &places, *login);
    }
    strings_free(&added);
    added = added_for_node(entries->items);
    for (uint32_t i = 0; i < entries->count; i++)
        if (!strike(&added, entries->items[i]))
            set(&list, &places, entries->items[i]);
    strings_free(&added);
    table_free(&places);
    return list;
}
