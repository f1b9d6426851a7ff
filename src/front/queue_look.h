/* What a job that waits in the queue finds out about the others. It removes the records of dead ones. */
#ifndef FRONT_QUEUE_LOOK_H
#define FRONT_QUEUE_LOOK_H

#include <poll.h>

#include "plan/attempt.h"

struct holders {
    struct taken **taken; /* by host */
    struct pollfd *fifos; /* of the jobs that hold slots on our hosts; -1 for one that is dead */
    struct strings ids;   /* of the same */
    uint64_t first_lapse; /* milliseconds until a dead one's slots are free, or UINT64_MAX */
    int error;
};

/* Under the directory's lock. The slots of the `enclosing` jobs count as free. */
struct holders queue_look_at_holders(const struct attempt *attempt, const struct strings *names,
                                     const struct strings *enclosing);
void holders_free(struct holders *holders, const struct attempt *attempt);
/*
 * The FIFO of the last job that waits before this one for one of its hosts, or -1. `names` are those in the
 * queue's directory. It reads only as many records as it must, and needs no lock.
 */
int queue_look_for_predecessor(const struct attempt *attempt, const struct strings *names,
                               char id[JOB_ID_SIZE + 1]);
/* The ids of the jobs that hold slots, and from one of whose ranks this job descends. */
struct strings queue_enclosing_jobs(const struct attempt *attempt);
/* Whether the job would fit the slots of those jobs alone. */
bool queue_fits_in(const struct attempt *attempt, const struct strings *ids);

#endif
