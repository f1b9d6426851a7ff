/* The variables through which a rank finds the service, and that make its library use it. */
#include <stdlib.h>
#include <string.h>

#include "common/environ.h"
#include "pmi/core/internal.h"

static const char *const fixed[] = {
    "PMIX_VERSION=3.2.0",   /* below that, libpmix 4.2 cannot spawn */
    "PMIX_GDS_MODULE=hash", /* the other stores are shared memory, laid out anew in each version */
    "PMIX_SECURITY_MODE=native",
    "PMIX_BFROP_BUFFER_TYPE=PMIX_BFROP_BUFFER_NON_DESC",
};

static const char *const preferred[] = {
    "OMPI_MCA_schizo=ompi", /* or Open MPI 4 runs each rank as a job of its own */
    "OMPI_MCA_orte_bound_at_launch=1",
    "OMPI_MCA_reachable=weighted", /* or Open MPI 5, built with IPv6, finds no TCP route to its own host */
};

static const char *const backed[] = {"btl_vader", "btl_sm", "osc_sm", "osc_rdma"};

static void add_pmix_variables(const struct service *service, const struct rank *rank,
                               struct environment *env)
{
    const struct service_config *config = &service->config;
    environment_set(env, ORIGIN_FORCED, "PMIX_SERVER_URI3=mpilite.0;tcp4://127.0.0.1:%u", config->pmix_port);
    environment_set(env, ORIGIN_FORCED, "PMIX_NAMESPACE=" PMIX_NAMESPACE, config->secret,
                    rank->view->world->index + 1);
    environment_set(env, ORIGIN_FORCED, "PMIX_HOSTNAME=%s", config->host);
    for (size_t i = 0; i < COUNT(fixed); i++)
        environment_set(env, ORIGIN_FORCED, "%s", fixed[i]);
    for (size_t i = 0; i < COUNT(preferred); i++)
        environment_set(env, ORIGIN_DEFAULT, "%s", preferred[i]);
    for (size_t i = 0; i < COUNT(backed) && *config->scratch; i++)
        environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_%s_backing_directory=%s", backed[i], config->scratch);
    environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_orte_precondition_transports=%.16s-%.16s",
                    config->fabric_key, config->fabric_key + 16);
    if (config->tolerant)
        environment_set(env, ORIGIN_DEFAULT, "OMPI_MCA_mpi_ft_enable=1");
}

/* Open MPI 4 fills MPI_INFO_ENV from these. */
static void add_info_variables(const struct rank *rank, struct environment *env)
{
    const struct view *view = rank->view;
    const char *command = view->commands.items[rank->appnum],
               *directory = view->directories.items[rank->appnum];
    int size = (int)strcspn(command, " ");
    environment_set(env, ORIGIN_FORCED, "OMPI_COMMAND=%.*s", size, command);
    environment_set(env, ORIGIN_FORCED, "OMPI_ARGV=%s", command + size + (command[size] != '\0'));
    environment_set(env, ORIGIN_FORCED, "OMPI_NUM_APP_CTX=%u", view->world->app_count);
    environment_set(env, ORIGIN_FORCED, "OMPI_MCA_orte_ess_num_procs=%u", view->world->size);
    if (*directory)
        environment_set(env, ORIGIN_FORCED, "OMPI_MCA_initial_wdir=%s", directory);
    for (int firsts = 0; firsts < 2; firsts++) {
        char *list = environment_list_apps(view->world, firsts);
        environment_set(env, ORIGIN_FORCED, "OMPI_%s=%s", firsts ? "FIRST_RANKS" : "APP_CTX_NUM_PROCS", list);
        free(list);
    }
}

char *environment_list_apps(const struct world *world, bool firsts)
{
    enum { LONGEST_LIST = 1024 }; /* of an MPI info value */
    struct buffer list = {0};
    for (uint32_t i = 0, first = 0; i < world->app_count && list.size < LONGEST_LIST;
         first += world->apps[i++].count)
        put_format(&list, "%s%u", i ? " " : "", firsts ? first : world->apps[i].count);
    return buffer_take(&list);
}

uint32_t environment_port_id(const struct service *service, uint32_t number)
{
    return number ^ text_hash(service->config.secret, SECRET_SIZE) >> 1;
}

void service_set_shared_variables(struct service *service, uint32_t proc, struct environment *env)
{
    const struct rank *rank = service_rank(service, proc);
    if (!rank)
        return;
    environment_set(env, ORIGIN_FORCED, "PMI_SIZE=%u", rank->view->world->size);
    if (rank->view->world->index)
        environment_set(env, ORIGIN_FORCED, "PMI_SPAWNED=1");
    /* MPICH 5 will not choose between PMI and PMIx. */
    environment_set(env, ORIGIN_DEFAULT, "MPIR_CVAR_PMI_VERSION=1");
    if (service->config.pmi_port)
        environment_set(env, ORIGIN_FORCED, "PMI_PORT=127.0.0.1:%u", service->config.pmix_port);
    add_info_variables(rank, env);
    if (service->config.pmix_port)
        add_pmix_variables(service, rank, env);
}

void service_set_rank_variables(struct service *service, uint32_t proc, struct environment *env)
{
    const struct rank *rank = service_rank(service, proc);
    if (!rank)
        return;
    environment_set(env, ORIGIN_FORCED, "PMI_RANK=%u", rank->number);
    if (service->config.pmi_port)
        environment_set(env, ORIGIN_FORCED, "PMI_ID=%u", environment_port_id(service, proc));
    if (service->config.pmix_port)
        environment_set(env, ORIGIN_FORCED, "PMIX_RANK=%u", rank->number);
}
