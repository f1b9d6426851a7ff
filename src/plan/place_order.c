/* --rank-by: numbers anew the ranks that placement has given to the hosts. */
#include <stdlib.h>

#include "plan/place.h"

uint32_t place_turn(enum deal deal, const struct plan_host *host)
{
    return deal == DEAL_ALL ? UINT32_MAX : deal == DEAL_OBJECTS ? GREATER(host->hardware.objects, 1) : 1;
}

void place_order(const struct plan *plan, uint32_t *hosts)
{
    uint32_t *left = mem_new(plan->host_count, sizeof *left), *open = mem_new(plan->host_count, sizeof *open);
    for (uint32_t app = 0; app < plan->app_count; app++) {
        uint32_t count = 0;
        for (uint32_t rank = 0; rank < plan->apps[app].count; rank++)
            if (!left[hosts[rank]]++)
                open[count++] = hosts[rank];
        for (uint32_t kept = 0; count; count = kept, kept = 0)
            for (uint32_t i = 0; i < count; i++) {
                uint32_t host = open[i], turn = place_turn(plan->layout->ranking, &plan->hosts[host]);
                for (; turn && left[host]; turn--, left[host]--)
                    *hosts++ = host;
                if (left[host])
                    open[kept++] = host;
            }
    }
    free(open);
    free(left);
}
