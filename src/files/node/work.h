/*
 * The engine of the writable mount. Each request of the kernel becomes one to the head, and nothing is
 * cached, so all nodes see what one machine would. Many may be under way. It does no I/O and reads no clock.
 */
#ifndef FILES_NODE_WORK_H
#define FILES_NODE_WORK_H

#include "files/wire/share.h"

struct work_hooks {
    void (*to_kernel)(struct reader reply);
    void (*to_head)(const struct share_request *request);
};

void work_start(const struct work_hooks *hooks);
void work_hear_kernel(struct reader request);
/* The reply to the oldest request that has none. */
void work_hear_head(const struct share_reply *reply);
/* Whether ranks wait for locks. The head never waits for one, so they must be asked for again after a while.
 */
bool work_waits_for_locks(void);
void work_retry_locks(void);
bool work_waits_for_head(void);
/* The kernel holds even a killed process until its request is answered. This answers those, in place of the
 * head. */
void work_release(bool (*is_dying)(pid_t caller));

#endif
