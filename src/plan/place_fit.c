/* Fits the hosts' slots, and a count that was left open, to what is known of the hardware. */
#include <stdlib.h>

#include "plan/place.h"

/* -ppn and a rank file say how many ranks a host gets, and under --queue its slots stand for its cores. */
static bool slots_follow_hardware(const struct plan *plan, const struct plan_host *host)
{
    const struct layout *layout = plan->layout;
    return layout->per_object || (layout->width > 1 && host->listed > 1 && !layout->per_node &&
                                  !plan->queue && plan->settings.binding.pin_kind != PINS_FILE);
}

bool place_lacks_hardware(const struct plan *plan, const struct plan_host *host)
{
    const struct layout *layout = plan->layout;
    return !host->hardware.cpus && !host->lost &&
           (slots_follow_hardware(plan, host) ||
            (plan->settings.binding.map &&
             (layout->mapping == DEAL_OBJECTS || layout->ranking == DEAL_OBJECTS)));
}

bool place_lacks_any_hardware(const struct plan *plan)
{
    for (uint32_t i = 0; i < plan->host_count; i++)
        if (place_lacks_hardware(plan, &plan->hosts[i]))
            return true;
    return false;
}

bool place_is_final(const struct plan *plan, const uint32_t *hosts)
{
    for (uint32_t rank = 0, size = plan_size(plan); rank < size; rank++)
        if (place_lacks_hardware(plan, &plan->hosts[hosts[rank]]))
            return false;
    return true;
}

/* The slots that the only program has, as far as each host lets it use them. */
static uint32_t count_slots(const struct layout *layout)
{
    const struct lines *lines = layout->own->count ? layout->own : &layout->all.lines;
    uint32_t *used = mem_new(layout->all.host_count, sizeof *used), total = 0;
    for (uint32_t i = 0; i < lines->count && total <= MAX_RANKS; i++) {
        struct line line = lines->items[i];
        uint32_t slots = LESSER(line.slots, layout->all.hosts[line.host].slots - used[line.host]);
        used[line.host] += slots;
        total += slots;
    }
    free(used);
    return total;
}

void place_fit(struct plan *plan)
{
    const struct layout *layout = plan->layout;
    for (struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++) {
        if (!slots_follow_hardware(plan, host))
            continue;
        /* A host that is not yet known has room for one rank at least, so no more are asked than may be
         * needed. */
        uint32_t room = !host->hardware.cpus ? !host->lost
                        : layout->per_object
                            ? layout->per_object * host->hardware.objects
                            : LESSER(host->listed, GREATER(host->hardware.cpus / layout->width, 1));
        host->slots = LESSER(room, host->max_slots ? host->max_slots : MAX_SLOTS);
    }
    if (layout->open_count)
        plan->apps->count = count_slots(layout);
}
