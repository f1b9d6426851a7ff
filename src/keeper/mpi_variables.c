#include "keeper/mpi_variables.h"

#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/net.h"
#include "base/pattern.h"
#include "common/environ.h"
#include "common/scratch.h"
#include "common/wrapper.h"
#include "keeper/crowding.h"
#include "keeper/exec.h"
#include "keeper/fast_start.h"

#define TCP_INCLUDE "OMPI_MCA_btl_tcp_if_include"
#define TCP_EXCLUDE "OMPI_MCA_btl_tcp_if_exclude"

enum form { FIRST_NAME, ALL_NAMES, OTHER_NAMES, WITH_RDMA, FORM_COUNT };

/*
 * How each library is told of -iface. These are set for every program, since a script may start any
 * library.
 */
static const struct {
    const char *name;
    enum form form;
    const char *rival; /* another way of saying the same, which must not be set too */
} steering[] = {
    {TCP_INCLUDE, ALL_NAMES, TCP_EXCLUDE},
    {TCP_EXCLUDE, OTHER_NAMES, TCP_INCLUDE},
    {"UCX_NET_DEVICES", WITH_RDMA, NULL},
    {"FI_TCP_IFACE", FIRST_NAME, NULL},
    {"FI_SOCKETS_IFACE", FIRST_NAME, NULL},
    {"MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", FIRST_NAME, "MPIR_CVAR_CH3_NETWORK_IFACE"},
};

static void add_names(struct strings *names, const char *wanted, const struct strings *except)
{
    struct net_interfaces found = net_interfaces(wanted);
    for (size_t i = 0; i < found.count; i++)
        if (!strings_have(names, found.items[i].name) && !strings_have(except, found.items[i].name))
            strings_add(names, found.items[i].name);
    free(found.items);
}

/* UCX has one list for all its devices, and -iface must not take an RDMA adapter away from it. */
static void add_rdma_ports(struct strings *names, const char *chosen)
{
    static const char class[] = "/sys/class/infiniband/";
    struct strings ports = {0};
    if (chosen && strchr(chosen, ':') && *chosen != '^') {
        strings_split(&ports, chosen, ",");
        for (uint32_t i = 0; i < ports.count; i++)
            if (strchr(ports.items[i], ':'))
                strings_add(names, ports.items[i]);
        strings_free(&ports);
        return;
    }
    pattern_find_paths(&ports, "%s*/ports/*", class);
    for (uint32_t i = 0; i < ports.count; i++) {
        const char *adapter = ports.items[i] + strlen(class);
        strings_add_format(names, "%.*s:%s", (int)strcspn(adapter, "/"), adapter, text_base_name(adapter));
    }
    strings_free(&ports);
}

/* Libraries that are told a device's name take its first address. */
static void warn_of_second_address(const char *wanted, const char *device, void (*note)(enum note, char *))
{
    if (!net_is_subnet(wanted) || strchr(wanted, ':'))
        return;
    struct net_interfaces all = net_interfaces(device);
    if (all.count && !net_in_subnet(all.items->address, wanted))
        note(NOTE_WARNING,
             text_format("-iface: some MPI libraries use only the first address of %s, which is in %s",
                         device, all.items->subnet));
    free(all.items);
}

static void steer(const struct mpi_config *config, const char *wanted, struct strings *added,
                  void (*note)(enum note, char *))
{
    struct strings lists[FORM_COUNT] = {{0}}, none = {0};
    add_names(&lists[ALL_NAMES], wanted, &none);
    if (!lists[ALL_NAMES].count)
        return;
    strings_add(&lists[FIRST_NAME], lists[ALL_NAMES].items[0]);
    add_names(&lists[OTHER_NAMES], "lo", &lists[ALL_NAMES]);
    add_names(&lists[OTHER_NAMES], "", &lists[ALL_NAMES]);
    /* UCX knows devices, and not the labels of their addresses, such as eth1:1. */
    for (uint32_t i = 0; i < lists[ALL_NAMES].count; i++)
        strings_take(&lists[WITH_RDMA],
                     mem_copy(lists[ALL_NAMES].items[i], strcspn(lists[ALL_NAMES].items[i], ":")));
    warn_of_second_address(wanted, lists[WITH_RDMA].items[0], note);
    add_rdma_ports(&lists[WITH_RDMA], strings_value(&config->files, "UCX_NET_DEVICES"));
    /* Open MPI refuses to have both of its lists, so override the one that its settings files use. */
    const char *unused = strings_value(&config->files, TCP_EXCLUDE) ? TCP_INCLUDE : TCP_EXCLUDE;
    for (size_t i = 0; i < COUNT(steering); i++) {
        const char *name = steering[i].name, *rival = steering[i].rival;
        if (text_equal(name, unused))
            continue;
        char *value = strings_join(&lists[steering[i].form], ",");
        const char *set = rival && strings_value(config->env, rival) ? rival : name;
        const char *theirs = strings_value(config->env, set);
        if (!theirs)
            strings_add_format(added, "%s=%s", name, value);
        else if (!text_equal(theirs, value) && !text_equal(theirs, wanted))
            note(NOTE_WARNING, text_format("-iface gives way to %s=%s", set, theirs));
        free(value);
    }
    for (size_t i = 0; i < FORM_COUNT; i++)
        strings_free(&lists[i]);
}

static void tell(void (*note)(enum note, char *), const char *what, const struct strings *list,
                 const char *between)
{
    char *text = strings_join(list, between);
    if (list->count)
        note(NOTE_VERBOSE, text_format("%s %s", what, text));
    free(text);
}

/* The files are read only here, when the job has been placed, so what they tell mpirun comes too late. */
static void warn_of_launcher_settings(const struct mpi_config *config, void (*note)(enum note, char *))
{
    for (uint32_t i = 0; i < config->files.count; i++) {
        struct strings entry = {&config->files.items[i], 1};
        struct mpi_config one = {.env = &entry};
        const char *setting = mpi_config_match(&one, "*_default_*host* *_rmaps_*policy=* *_rmaps_*_n_per* "
                                                     "*_binding_policy=* *_plm_*sh_a* *_env_list=*");
        if (setting && !strstr(setting, "=none"))
            note(NOTE_WARNING, text_format("%s has no effect in Open MPI's settings file; give it with --mca",
                                           setting + strlen("OMPI_MCA_")));
    }
}

static void set_all(struct environment *env, const struct strings *entries)
{
    for (uint32_t i = 0; i < entries->count; i++)
        environment_set(env, ORIGIN_FORCED, "%s", entries->items[i]);
}

static void read_program(struct mpi_config *config, const char *path, const struct strings *argv)
{
    struct libraries libraries = exec_libraries(path);
    mpi_config_read(config, path, &libraries, argv);
    libraries_free(&libraries);
}

/* Reads the settings of the program's libraries, and returns the variables of fast start. */
static struct strings start_fast(struct mpi_config *config, const struct wrapper *wrapper,
                                 const char *scratch, bool wanted, struct strings *reasons)
{
    struct strings fast = {0};
    read_program(config, exec_path(), &exec_app()->argv);
    if (!wanted)
        return fast;
    if (wrapper->doubt)
        strings_add_format(reasons, "the wrapper has %s", wrapper->doubt);
    for (size_t i = 0; i < wrapper->count && !wrapper->doubt; i++)
        read_program(config, wrapper->programs[i].path, &wrapper->programs[i].argv);
    fast_start_choose(config, scratch, &fast, reasons);
    return fast;
}

/* Sets the defaults for a crowded node, and returns whether the ranks take their even shares. */
static bool fit_to_cpus(const struct settings *settings, const struct cpu_claim *claim,
                        const struct mpi_config *config, const char *command, void (*note)(enum note, char *))
{
    struct environment *env = exec_environment();
    struct crowding crowding = crowding_judge(claim, &env->entries, command, settings->torch);
    struct strings set = {0};
    for (uint32_t i = 0; i < crowding.variables.count; i++) {
        const char *entry = crowding.variables.items[i];
        char *pattern = text_format("%.*s=*", (int)strcspn(entry, "="), entry);
        if (!mpi_config_match(config, pattern))
            strings_add(&set, entry);
        free(pattern);
    }
    if (config->has_mpich && !mpi_config_match(config, "MPIR_CVAR_CH4_PROGRESS_THROTTLE=0"))
        crowding_use_ticker();
    set_all(env, &set);
    environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_mpi_yield_when_idle=0");
    char *what = settings->verbose && set.count ? text_format("for %s, mpilite sets", crowding.reason) : NULL;
    if (what)
        tell(note, what, &set, " ");
    free(what);
    free(crowding.reason);
    strings_free(&crowding.variables);
    strings_free(&set);
    return crowding.takes_shares && !mpi_config_match(config, "*_binding_policy=none*");
}

/* A container may forbid the call by which ranks copy large messages, and the libraries then abort. */
static void avoid_forbidden_copies(struct environment *env)
{
    if (syscall(SYS_process_vm_readv, getpid(), NULL, 0, NULL, 0, 0) == 0)
        return;
    environment_set(env, ORIGIN_DEFAULT, "MPIR_CVAR_CH4_CMA_ENABLE=0");
    environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_btl_vader_single_copy_mechanism=emulated");
    environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_smsc=^cma");
}

bool mpi_variables_add(const struct job *job, uint32_t node, const struct cpu_claim *claim,
                       void (*note)(enum note, char *))
{
    const struct settings *settings = &job->settings;
    struct environment *env = exec_environment();
    if (!exec_app())
        return false;
    crowding_announce(claim);
    struct wrapper wrapper = wrapper_read(exec_path(), &exec_app()->argv, &env->entries);
    struct mpi_config config = {.env = &env->entries, .library_path = exec_library_path()};
    struct strings reasons = {0}, steered = {0};
    struct strings fast =
        start_fast(&config, &wrapper, scratch_path(job, node), !settings->no_fast_start, &reasons);
    mpi_config_guess_files(&config);
    warn_of_launcher_settings(&config, note);
    if (*settings->interface)
        steer(&config, settings->interface, &steered, note);
    bool takes_shares = fit_to_cpus(settings, claim, &config, buffer_text(&wrapper.text), note);
    /* Open MPI 4 and 5 leave stdout to stdio's buffer, because their launchers give each rank a terminal. */
    if (settings->pty != PTY_NEVER) {
        environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_ess_base_stream_buffering=1");
        environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_ompi_stream_buffering=1");
    }
    avoid_forbidden_copies(env);
    /* A variable would override the user's file. */
    environment_yield_to(env, &config.files);
    mpi_config_free(&config);
    wrapper_free(&wrapper);
    set_all(env, &fast);
    set_all(env, &steered);
    if (settings->verbose) {
        tell(note, "fast start sets", &fast, " ");
        tell(note, "fast start holds back:", &reasons, "; ");
        tell(note, "-iface sets", &steered, " ");
    }
    strings_free(&fast);
    strings_free(&reasons);
    strings_free(&steered);
    return takes_shares;
}
