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

struct number {
    const char *name;
    enum fact fact;
};

static const struct number torch_numbers[] = {
    {"RANK", RANK},       {"WORLD_SIZE", SIZE}, {"LOCAL_RANK", LOCAL_RANK}, {"LOCAL_WORLD_SIZE", LOCAL_SIZE},
    {"GROUP_RANK", NODE},
};

static const struct number numbers[] = {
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
        [UNIVERSE] = service_universe(pmi_sockets_service()),
        [RESTART] = self->job->attempt,
    };
    for (size_t i = 0; i < COUNT(numbers); i++)
        strings_add_format(env, "%s=%u", numbers[i].name, facts[numbers[i].fact]);
    strings_add_format(env, "MPILITE_HOST=%s", self->host);
    strings_add_format(env, "MPILITE_JOB=%s", self->job->id);
    for (size_t i = 0; self->job->settings.torch && i < COUNT(torch_numbers); i++)
        strings_add_format(env, "%s=%u", torch_numbers[i].name, facts[torch_numbers[i].fact]);
    cpu_bind_add_variables(rank, env);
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

/* Gloo listens at the address of the host's own name, which Debian and others lead to loopback. */
static void add_torch_interface(struct strings *defaults)
{
    const char *wanted = agent_self()->job->settings.interface;
    char own[256] = "", *address = environment_own_address(false);
    struct strings named = {0}, listed = {0};
    gethostname(own, sizeof own - 1);
    net_look_up(own, &named);
    net_look_up(address, &listed);
    struct net_interfaces interfaces = net_interfaces(wanted);
    size_t chosen = 0;
    for (size_t i = 0; i < interfaces.count; i++)
        chosen = strings_have(&listed, interfaces.items[i].address) ? i : chosen;
    if (interfaces.count && (*wanted || (named.count && net_is_loopback(named.items[0]))))
        strings_add_format(defaults, "GLOO_SOCKET_IFNAME=%s", interfaces.items[chosen].name);
    if (interfaces.count && *wanted)
        strings_add_format(defaults, "NCCL_SOCKET_IFNAME==%s", interfaces.items[chosen].name);
    free(interfaces.items);
    strings_free(&listed);
    strings_free(&named);
    free(address);
}

static void add_defaults(const struct rank *rank, const struct strings *env, struct strings *defaults)
{
    const struct agent *self = agent_self();
    strings_add(defaults, "GFORTRAN_UNBUFFERED_PRECONNECTED=y");
    strings_add(defaults, "PYTHONUNBUFFERED=1");
    if (self->job->settings.torch && rank->nodes > 1)
        add_torch_interface(defaults);
    if (self->job->settings.name_hosts && !strings_value(env, "MPIR_CVAR_CH3_NETWORK_IFACE") &&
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
                                         struct strings *defaults, struct strings *chosen)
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
            strings_add(chosen, defaults->items[i]);
    strings_add_all(&shared, chosen);
    strings_free(&all);
    return shared;
}

struct app environment_for_app(const struct rank *rank, struct strings *chosen)
{
    const struct app *app = &rank->world->apps[rank->app];
    struct strings own = {0}, defaults = {0};
    add_identity(rank, &own);
    service_environment(pmi_sockets_service(), rank->proc, &own, &defaults);
    struct app program = {.env = shared_environment(rank, &own, &defaults, chosen),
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
    cpu_bind_rank(rank, launch);
    add_identity(rank, &launch->env);
    service_environment(pmi_sockets_service(), rank->proc, &launch->env, &defaults);
    strings_free(&defaults);
}

char *environment_own_address(bool alone)
{
    const struct agent *self = agent_self();
    const char *wanted = self->job->settings.interface, *ssh = getenv("SSH_CONNECTION");
    if (!alone && !*wanted && !text_equal(self->host, "localhost") && name_is_fit(self->host, false))
        return text_copy(self->host);
    /* The address at which ssh came in has worked for one other host at least. */
    struct strings own = net_addresses(wanted), connection = {0};
    strings_split(&connection, ssh ? ssh : "", " ");
    bool by_ssh = self->node != HEAD && connection.count > 2 && strings_have(&own, connection.items[2]);
    char *address = text_copy(alone || !own.count ? "127.0.0.1"
                              : by_ssh            ? connection.items[2]
                                                  : own.items[0]);
    strings_free(&connection);
    strings_free(&own);
    return address;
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
