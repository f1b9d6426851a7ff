/*
 * A node's right to run its ranks, in a job that may restart. It lasts for job_lease from the last sign that
 * the parent still counted this node in, on a clock that goes on while the node is frozen. The head waits
 * that long before a restart, so ranks whose lease has run out may have a second copy.
 */
#ifndef AGENT_CORE_LEASE_H
#define AGENT_CORE_LEASE_H

#include <stdbool.h>
#include <stdint.h>

/* Always true on the head, and in a job that never restarts. */
bool lease_holds(void);
/* The parent counted this node in at that time, by boot_clock. */
void lease_renew(uint64_t time);

#endif
