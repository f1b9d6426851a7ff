#include "plan/queue_fit.h"

#include <stdlib.h>

#include "plan/place.h"

/* The slots of one rank. A rank that is bound to whole sockets or the like may need any core of its host. */
static uint32_t width_of(const struct plan *plan)
{
    const struct binding *binding = &plan->settings.binding;
    if (binding->bound && binding->grain < LEVEL_CORE)
        return MAX_CPUS + 1;
    return GREATER(plan->layout->width, binding->bound ? binding->width : 1);
}

static uint32_t capacity_of(const struct plan_host *host)
{
    return LESSER(host->listed, MAX_CPUS);
}

/* A job that wants more of a host than its line lists gets that host to itself. */
static bool needs_whole(const struct plan *plan, const struct plan_host *host)
{
    return width_of(plan) * GREATER(plan->layout->per_node, 1) > capacity_of(host);
}

/* How many ranks fit. With -ppn, that is all of them or none. */
static uint32_t room_on(const struct plan *plan, const struct plan_host *host, const struct taken *taken)
{
    uint32_t per_node = plan->layout->per_node, vacant = capacity_of(host);
    for (uint32_t slot = 0; taken && slot < capacity_of(host); slot++)
        vacant -= cpuset_has(&taken->slots, slot);
    uint32_t room = !needs_whole(plan, host)               ? vacant / width_of(plan)
                    : taken && cpuset_count(&taken->slots) ? 0
                                                           : GREATER(per_node, 1);
    room = host->lost || room < per_node ? 0 : per_node ? per_node : room;
    return host->max_slots ? LESSER(room, host->max_slots) : room;
}

/* The lowest `count` numbers that are not taken, as a list. */
static char *first_free(const struct cpuset *taken, uint64_t count)
{
    struct cpuset chosen = {0};
    for (uint32_t number = 0; count && number < MAX_CPUS; number++)
        if (!taken || !cpuset_has(taken, number)) {
            cpuset_add(&chosen, number);
            count--;
        }
    return cpuset_list(&chosen);
}

static void offer_room(struct plan *plan, struct taken *const *taken)
{
    for (uint32_t i = 0; i < plan->host_count; i++)
        plan->hosts[i].slots = room_on(plan, &plan->hosts[i], taken ? taken[i] : NULL);
}

static void claim(const struct plan *plan, struct plan_host *host, const struct taken *taken)
{
    free(host->host.slots);
    free(host->host.gpus);
    free(host->host.others_slots);
    free(host->host.others_gpus);
    host->host.slot_count = (uint16_t)capacity_of(host);
    host->host.others_slots = taken ? cpuset_list(&taken->slots) : NULL;
    host->host.others_gpus = taken ? cpuset_list(&taken->gpus) : NULL;
    host->host.slots = host->slots && needs_whole(plan, host)
                           ? text_copy(WHOLE_HOST)
                           : first_free(taken ? &taken->slots : NULL, (uint64_t)host->slots * width_of(plan));
    host->host.gpus =
        first_free(taken ? &taken->gpus : NULL, (uint64_t)host->slots * plan->settings.binding.gpus);
}

bool queue_fit(struct plan *plan, struct taken *const *taken)
{
    offer_room(plan, taken);
    bool refusing = plan->layout->no_oversubscribe;
    char *error;
    plan->layout->no_oversubscribe = true;
    uint32_t *hosts = place_job(plan, &error);
    plan->layout->no_oversubscribe = refusing;
    free(error);
    if (!hosts)
        return false;
    for (uint32_t i = 0; i < plan->host_count; i++)
        plan->hosts[i].slots = 0;
    for (uint32_t rank = 0, size = plan_size(plan); rank < size; rank++)
        plan->hosts[hosts[rank]].slots++;
    for (uint32_t i = 0; i < plan->host_count; i++)
        claim(plan, &plan->hosts[i], taken ? taken[i] : NULL);
    free(hosts);
    return true;
}

char *queue_fit_idle(struct plan *plan)
{
    offer_room(plan, NULL);
    place_fit(plan);
    plan->layout->open_count = false;
    uint32_t room = 0;
    for (uint32_t i = 0; i < plan->host_count; i++)
        room += plan->hosts[i].slots;
    if (queue_fit(plan, NULL))
        return NULL;
    return text_format(
        "under --queue each rank needs slots of its own, and these %u can never fit: the hosts "
        "have room for %u%s",
        plan_size(plan), room, room < plan_size(plan) ? "" : ", but not where -host wants them");
}
