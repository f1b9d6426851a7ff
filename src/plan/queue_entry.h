/* A job's own records in the queue; see common/queue_record.h. These wait for the file system. */
#ifndef PLAN_QUEUE_ENTRY_H
#define PLAN_QUEUE_ENTRY_H

#include "plan/attempt.h"

/* The record of a job that waits lists all its hosts, and that of a holder only theirs. False with errno. */
bool queue_entry_write(const struct attempt *attempt, bool holds);
/*
 * For a job that holds slots: makes its files again if they have been removed, as by a cleaner of /tmp. It
 * does not wait for the lock, and returns false if it must be called again for that.
 */
bool queue_entry_renew(struct attempt *attempt);

#endif
