#include "agent/core/lease.h"

#include "agent/core/self.h"

static uint64_t renewed;

bool lease_holds(void)
{
    const struct agent *self = agent_self();
    return self->node == HEAD || self->job->settings.on_failure != FAILURE_RESTART ||
           boot_clock() <= renewed + job_lease(self->job);
}

void lease_renew(uint64_t time)
{
    renewed = GREATER(renewed, time);
}
