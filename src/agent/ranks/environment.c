#include "agent/ranks/environment.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/ranks/cpu_bind.h"
#include "agent/ranks/pmi_sockets.h"
#include "base/net.h"
#include "common/environ.h"

enum fact {
    RANK,
    SIZE,
    LOCAL_RANK,
    LOCAL_SIZE,
    ON_NODE,
    NODE,
    NODES,
    APPNUM,
    WORLD,
    UNIVERSE,
    RESTART,
    FACT_COUNT
};

static const struct {
    const char *name;
    enum fact fact;
} numbers[] = {
    {"MPILITE_RANK", RANK},
    {"OMPI_COMM_WORLD_RANK", RANK},
    {"MV2_COMM_WORLD_RANK", RANK},
    {"MPILITE_SIZE", SIZE},
    {"OMPI_COMM_WORLD_SIZE", SIZE},
    {"MV2_COMM_WORLD_SIZE", SIZE},
    {"MPILITE_LOCAL_RANK", LOCAL_RANK},
    {"MPI_LOCALRANKID", LOCAL_RANK},
    {"OMPI_COMM_WORLD_LOCAL_RANK", LOCAL_RANK},
    {"MV2_COMM_WORLD_LOCAL_RANK", LOCAL_RANK},
    {"OMPI_COMM_WORLD_NODE_RANK", ON_NODE},
    {"MPILITE_LOCAL_SIZE", LOCAL_SIZE},
    {"MPI_LOCALNRANKS", LOCAL_SIZE},
    {"OMPI_COMM_WORLD_LOCAL_SIZE", LOCAL_SIZE},
    {"MV2_COMM_WORLD_LOCAL_SIZE", LOCAL_SIZE},
    {"MPILITE_NODE", NODE},
    {"MPILITE_NODES", NODES},
    {"MPILITE_APPNUM", APPNUM},
    {"MPILITE_WORLD", WORLD},
    {"OMPI_UNIVERSE_SIZE", UNIVERSE},
    {"MPILITE_RESTART", RESTART},
};

static void add_identity(const struct rank *rank, struct strings *env)
{
    const struct agent *self = agent_self();
    const uint32_t facts[FACT_COUNT] = {
        [RANK] = rank->proc - rank->world->first,
        [SIZE] = rank->world->size,
        [LOCAL_RANK] = rank->local,
        [LOCAL_SIZE] = rank->local_size,
        [ON_NODE] = rank->on_node,
        [NODE] = rank->node,
        [NODES] = rank->nodes,
        [APPNUM] = rank->app,
        [WORLD] = rank->world->index,
        [UNIVERSE] = self->job->settings.universe,
        [RESTART] = self->job->attempt,
    };
    for (size_t i = 0; i < COUNT(numbers); i++)
        strings_add_format(env, "%s=%u", numbers[i].name, facts[numbers[i].fact]);
    strings_add_format(env, "MPILITE_HOST=%s", self->host);
    strings_add_format(env, "MPILITE_JOB=%s", self->job->id);
}

/* MPICH tells other ranks to connect to this name, so it must not be an ssh alias or lead to loopback. */
static bool name_is_fit(const char *name, bool alone)
{
    struct strings addresses = {0};
    net_look_up(name, &addresses);
    char own[256] = "";
    gethostname(own, sizeof own - 1);
    size_t label = strcspn(name, ".");
    bool fit = addresses.count ? alone || !net_is_loopback(addresses.items[0])
                               : label == strcspn(own, ".") && strncasecmp(name, own, label) == 0;
    strings_free(&addresses);
    return fit;
}

static void add_defaults(const struct rank *rank, const struct strings *env, struct strings *defaults)
{
    const struct agent *self = agent_self();
    strings_add(defaults, "GFORTRAN_UNBUFFERED_PRECONNECTED=y");
    strings_add(defaults, "PYTHONUNBUFFERED=1");
    if (self->job->settings.name_hosts && !environ_find(env, "MPIR_CVAR_CH3_NETWORK_IFACE") &&
        name_is_fit(self->host, rank->nodes == 1 && rank->world->index == 0)) {
        strings_add_format(defaults, "PMI_HOSTNAME=%s", self->host);
        strings_add_format(defaults, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME=%s", self->host);
    }
}

static bool names(const struct strings *list, const char *entry)
{
    size_t size = strcspn(entry, "=") + 1;
    for (uint32_t i = 0; i < list->count; i++)
        if (list->items[i][0] == entry[0] && strncmp(list->items[i], entry, size) == 0)
            return true;
    return false;
}

/* The app's environment without the names that each rank, or the keeper, sets. */
static struct strings shared_environment(const struct rank *rank, const struct strings *own,
                                         struct strings *defaults)
{
    const struct app *app = &rank->world->apps[rank->app];
    struct strings all = environ_merge(environ, app->bare && agent_self()->node == HEAD, &app->env),
                   shared = {0};
    add_defaults(rank, &all, defaults);
    for (uint32_t i = 0; i < all.count; i++)
        if (!names(own, all.items[i]) && !text_starts(all.items[i], "PWD=") &&
            !text_starts(all.items[i], "PMI_FD="))
            strings_add(&shared, all.items[i]);
    for (uint32_t i = 0; i < defaults->count; i++)
        if (!names(&all, defaults->items[i]))
            strings_add(&shared, defaults->items[i]);
    strings_free(&all);
    return shared;
}

static void bind_rank(const struct rank *rank, struct launch *launch)
{
    static struct topology *topology;
    static bool tried;
    const struct settings *settings = &agent_self()->job->settings;
    cpu_set_t allowed;
    if (settings->bind != BIND_NONE && !tried) {
        tried = true;
        topology =
            sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? topology_read("/sys", &allowed) : NULL;
        if (!topology)
            agent_note(NOTE_WARNING, "cannot read the CPU topology from /sys; ranks are not bound");
    }
    uint32_t number = rank->proc - rank->world->first;
    if (!topology) {
        if (settings->report_bindings)
            agent_note(NOTE_REPORT, "rank %u is not bound", number);
        return;
    }
    struct binding binding = binding_for(topology, settings->bind, settings->bind_width, rank->on_node);
    launch->bound = true;
    launch->cpus = binding.cpus;
    service_bind(pmi_sockets_service(), rank->proc, binding.list, binding.locality);
    if (settings->report_bindings)
        agent_note(NOTE_REPORT, "rank %u is bound to CPUs %s", number, binding.list);
    binding_free(&binding);
}

struct app environment_for_app(const struct rank *rank)
{
    const struct app *app = &rank->world->apps[rank->app];
    struct strings own = {0}, defaults = {0};
    add_identity(rank, &own);
    service_environment(pmi_sockets_service(), rank->proc, &own, &defaults);
    struct app program = {.env = shared_environment(rank, &own, &defaults),
                          .directory = text_copy(app->directory),
                          .directory_given = app->directory_given,
                          .path = text_copy(app->path)};
    strings_add_all(&program.argv, &app->argv);
    strings_free(&own);
    strings_free(&defaults);
    return program;
}

void environment_for_rank(const struct rank *rank, struct launch *launch)
{
    struct strings defaults = {0};
    bind_rank(rank, launch);
    add_identity(rank, &launch->env);
    service_environment(pmi_sockets_service(), rank->proc, &launch->env, &defaults);
    strings_free(&defaults);
}

char *environment_network_problem(const char *wanted)
{
    if (!*wanted)
        return NULL;
    struct net_interfaces found = net_interfaces(wanted);
    free(found.items);
    if (found.count)
        return NULL;
    struct buffer text = {0};
    put_format(&text, "-iface: no interface %s '%s' is up and has an address here; this host has ",
               net_is_subnet(wanted) ? "in" : "named", wanted);
    found = net_interfaces("");
    for (size_t i = 0; i < found.count; i++)
        put_format(&text, "%s%s in %s", i ? ", " : "", found.items[i].name, found.items[i].subnet);
    put_text(&text, found.count ? "" : "only loopback");
    free(found.items);
    return buffer_take(&text);
}
