#include "plan/queue_entry.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"

bool queue_entry_write(const struct attempt *attempt, bool holds)
{
    const struct plan *plan = attempt->plan;
    struct queue_record record = {holds, .ticket = attempt->ticket};
    for (const struct plan_host *host = plan->hosts; host < plan->hosts + plan->host_count; host++)
        if (holds ? host->slots : !host->lost)
            *APPEND(record.hosts, record.host_count) = host->host;
    record.lease = job_time_to_lapse(&attempt->job, 1 + (record.host_count - 1) / plan->settings.fanout);
    bool written = queue_record_write(holds ? attempt->queue.path : attempt->queue.waiting_path, &record);
    free(record.hosts);
    return written;
}

bool queue_entry_renew(struct attempt *attempt)
{
    struct queue_place *place = &attempt->queue;
    if (queue_fifo_is_at(place->fifo, place->path, QUEUE_HOLDS) && file_access(place->path, F_OK) == 0)
        return true;
    int lock = queue_lock(place->path, false);
    if (lock < 0)
        return errno != EWOULDBLOCK;
    if (queue_fifo_renew(&place->fifo, place->path, QUEUE_HOLDS))
        queue_entry_write(attempt, true);
    file_close(&lock);
    return true;
}
