/* The hosts' hardware, CPU types and ports: what the nodes answer, and what must follow from that. */
#include <elf.h>
#include <string.h>

#include "agent/queries/survey.h"
#include "plan/place.h"
#include "tests/simulator/sim.h"

enum { FIRST_PORT = 5000 };

static struct {
    uint32_t sockets;
    bool other_cpu, no_port;
} hosts[MOST_HOSTS];

void survey_draw(struct plan *plan)
{
    struct settings *settings = &plan->settings;
    for (uint32_t host = 0; host < plan->host_count; host++) {
        hosts[host].sockets = 1 + pick(2);
        hosts[host].other_cpu = chance(sim.trouble / 4);
        hosts[host].no_port = chance(sim.trouble / 2);
    }
    settings->torch = chance(10);
    settings->ship = chance(10);
    plan->cpus = mem_new(1, sizeof *plan->cpus);
    *plan->cpus = (struct cpu_type){EM_X86_64, true};
    if (plan->queue || !chance(15))
        return;
    /* --map-by ppr:1:socket. The front has measured its own host. */
    plan->layout->per_object = 1;
    plan->layout->open_count = chance(50);
    for (uint32_t i = 0; i < plan->layout->all.lines.count; i++)
        plan->layout->all.lines.items[i].slots = MAX_SLOTS;
    if (plan->hosts->local)
        plan->hosts->hardware = (struct hardware){hosts->sockets, hosts->sockets};
    *settings->readers = (struct range){0, chance(50) ? 1 : MAX_RANKS};
}

void survey_put_answer(struct strings *cells, uint32_t node, uint32_t question)
{
    uint32_t host = sim.records->nodes[node].host % MOST_HOSTS;
    if (question == SURVEY_HARDWARE) {
        strings_add_format(cells, "%u", hosts[host].sockets);
        strings_add_format(cells, "%u", hosts[host].sockets);
    } else if (question == SURVEY_CPU_TYPE) {
        strings_add(cells, hosts[host].other_cpu ? "aarch64" : "x86_64");
    } else {
        strings_add(cells, sim.records->hosts[node].name);
        strings_add_format(cells, "%.0u", hosts[host].no_port ? 0 : FIRST_PORT + node);
    }
}

/* A job keeps its size when it loses a host, and then its ranks may crowd. */
static bool has_all_hosts(void)
{
    bool lost = sim.records->losses;
    for (uint32_t host = 0; host < sim.plan.host_count; host++)
        lost |= sim.plan.hosts[host].lost;
    return !lost;
}

static uint32_t all_sockets(void)
{
    uint32_t count = 0;
    for (uint32_t host = 0; host < sim.plan.host_count; host++)
        count += hosts[host].sockets;
    return count;
}

int survey_status_of(const char *message)
{
    bool other_cpu = false, no_port = false;
    for (uint32_t host = 0; host < sim.plan.host_count; host++) {
        bool named = text_starts(message, sim.plan.hosts[host].host.name);
        other_cpu |= hosts[host].other_cpu;
        no_port |= named && hosts[host].no_port;
    }
    if (strstr(message, "is built for")) {
        require(other_cpu, "a program is refused for a CPU that no host has");
        return STATUS_CANNOT_RUN;
    }
    if (strstr(message, "no free TCP port")) {
        require(no_port, "a node is blamed that has a free port");
        return STATUS_LOST;
    }
    require(!has_all_hosts() || all_sockets() < plan_size(&sim.plan),
            "the survey fails though the job fits: %s", message);
    return STATUS_USAGE;
}

void survey_judge_world(const struct world *world)
{
    const struct records *records = sim.records;
    const struct layout *layout = sim.plan.layout;
    const struct node_record *first = &records->nodes[world->nodes[0]];
    if (world->index) {
        require(world->master_port == records->worlds[0]->master_port, "a spawned world has another port");
        return;
    }
    for (uint32_t host = 0; host < sim.plan.host_count; host++) {
        uint32_t sockets = sim.plan.hosts[host].hardware.objects;
        require(!sockets || sockets == hosts[host].sockets, "host %u is placed by hardware that it lacks",
                host);
    }
    sim.sights[SAW_SURVEY] += layout->per_object > 0;
    require(!sim.plan.settings.torch || first->state == NODE_LOST ||
                (world->master_port == FIRST_PORT + world->nodes[0] &&
                 text_equal(world->master_address, records->hosts[world->nodes[0]].name)),
            "--torch does not name the node of rank 0");
    require(!layout->open_count || !has_all_hosts() || world->size == all_sockets(),
            "the job has %u ranks for %u sockets", world->size, all_sockets());
    for (uint32_t node = 0; node < records->node_count; node++) {
        const struct node_record *record = &records->nodes[node];
        if (!record->proc_count || record->state == NODE_LOST)
            continue;
        require(!sim.plan.settings.ship || !hosts[record->host].other_cpu, "node %u has another CPU", node);
        require(!layout->per_object || !has_all_hosts() || world->size > all_sockets() ||
                    record->proc_count <= hosts[record->host].sockets,
                "node %u has more ranks than sockets", node);
    }
}
