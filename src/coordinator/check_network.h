/* Has the nodes describe themselves and call one another by TCP, for --check and for a job's diagnosis. */
#ifndef COORDINATOR_CHECK_NETWORK_H
#define COORDINATOR_CHECK_NETWORK_H

#include "coordinator/machine.h"

struct network_check {
    uint32_t timeout;                               /* milliseconds for each call */
    void (*described)(const struct answer *answer); /* gets each row of CHECK_DESCRIBE; may be NULL */
    void (*note)(uint32_t node, const char *problem);
    void (*done)(void);
    void (*called)(uint32_t node, bool reaches_all); /* may be NULL */
};

/* Once in a process. */
void check_network(const struct network_check *how);

#endif
