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
    LOCAL_RANK,
    ON_NODE,
    /* The rest are the same for all ranks of an app on a node. */
    SIZE,
    LOCAL_SIZE,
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
    {"RANK", RANK},
    {"WORLD_SIZE", SIZE},
    {"LOCAL_RANK", LOCAL_RANK},
    {"LOCAL_WORLD_SIZE", LOCAL_SIZE},
    {"GROUP_RANK", NODE},
    {"GROUP_WORLD_SIZE", NODES},
    {"ROLE_RANK", RANK},
    {"ROLE_WORLD_SIZE", SIZE},
    {"TORCHELASTIC_RESTART_COUNT", RESTART},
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

static void set_numbers(const struct rank *rank, bool shared, struct environment *env)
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
    size_t count = COUNT(numbers) + (self->job->settings.torch ? COUNT(torch_numbers) : 0);
    for (size_t i = 0; i < count; i++) {
        const struct number *number = i < COUNT(numbers) ? &numbers[i] : &torch_numbers[i - COUNT(numbers)];
        if ((number->fact >= SIZE) == shared)
            environment_set(env, ORIGIN_FORCED, "%s=%u", number->name, facts[number->fact]);
    }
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
static void set_torch_interface(struct environment *env)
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
        environment_set(env, ORIGIN_DEFAULT, "GLOO_SOCKET_IFNAME=%s", interfaces.items[chosen].name);
    if (interfaces.count && *wanted)
        environment_set(env, ORIGIN_DEFAULT, "NCCL_SOCKET_IFNAME==%s", interfaces.items[chosen].name);
    free(interfaces.items);
    strings_free(&listed);
    strings_free(&named);
    free(address);
}

/* The rest of what torchrun sets. Rank 0 serves the store itself, since there is no agent of PyTorch's. */
static void set_torch_variables(struct environment *env)
{
    const struct job *job = agent_self()->job;
    environment_set(env, ORIGIN_DEFAULT, "ROLE_NAME=default");
    environment_set(env, ORIGIN_DEFAULT, "TORCHELASTIC_RUN_ID=%s", job->id);
    environment_set(env, ORIGIN_FORCED, "TORCHELASTIC_MAX_RESTARTS=%u", job->settings.most_restarts);
    environment_set(env, ORIGIN_FORCED, "TORCHELASTIC_USE_AGENT_STORE=False");
    environment_set(env, ORIGIN_DEFAULT, "TORCH_NCCL_ASYNC_ERROR_HANDLING=1");
}

static void set_defaults(const struct rank *rank, struct environment *env)
{
    const struct agent *self = agent_self();
    environment_set(env, ORIGIN_DEFAULT, "GFORTRAN_UNBUFFERED_PRECONNECTED=y");
    environment_set(env, ORIGIN_DEFAULT, "PYTHONUNBUFFERED=1");
    if (self->job->settings.torch)
        set_torch_variables(env);
    if (self->job->settings.torch && rank->nodes > 1)
        set_torch_interface(env);
    if (self->job->settings.name_hosts && !strings_value(&env->entries, "MPIR_CVAR_CH3_NETWORK_IFACE") &&
        name_is_fit(self->host, rank->nodes == 1 && rank->world->index == 0)) {
        environment_set(env, ORIGIN_DEFAULT, "PMI_HOSTNAME=%s", self->host);
        environment_set(env, ORIGIN_DEFAULT, "MPIR_CVAR_CH3_INTERFACE_HOSTNAME=%s", self->host);
    }
}

/* What an option implies wins over the login's value, but not over one on the command line. */
static void set_implied(const struct rank *rank, struct environment *env)
{
    const struct world *world = rank->world;
    const struct strings *given = &world->apps[rank->app].env;
    uint32_t threads = agent_self()->job->settings.threads;
    if (threads && !strings_value(given, "OMP_NUM_THREADS"))
        environment_set(env, ORIGIN_FORCED, "OMP_NUM_THREADS=%u", threads);
    if (world->master_port && !strings_value(given, "MASTER_ADDR"))
        environment_set(env, ORIGIN_FORCED, "MASTER_ADDR=%s", world->master_address);
    if (world->master_port && !strings_value(given, "MASTER_PORT"))
        environment_set(env, ORIGIN_FORCED, "MASTER_PORT=%u", world->master_port);
}

struct environment environment_for_app(const struct rank *rank)
{
    const struct agent *self = agent_self();
    const struct app *app = &rank->world->apps[rank->app];
    struct environment env = environment_begin(environ, app->bare && self->node == HEAD, &app->env);
    set_numbers(rank, true, &env);
    environment_set(&env, ORIGIN_FORCED, "MPILITE_HOST=%s", self->host);
    environment_set(&env, ORIGIN_FORCED, "MPILITE_JOB=%s", self->job->id);
    set_implied(rank, &env);
    set_defaults(rank, &env);
    service_set_shared_variables(pmi_sockets_service(), rank->proc, &env);
    return env;
}

void environment_for_rank(const struct rank *rank, struct launch *launch)
{
    cpu_bind_rank(rank, launch);
    cpu_bind_add_variables(rank, &launch->env);
    set_numbers(rank, false, &launch->env);
    service_set_rank_variables(pmi_sockets_service(), rank->proc, &launch->env);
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
