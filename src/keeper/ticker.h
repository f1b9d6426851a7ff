/*
 * MPICH 4 and MVAPICH never give way while they wait, so on a crowded CPU each message costs a whole tick of
 * the kernel, of 1 to 10 ms. But the kernel also chooses anew whenever a thread wakes. So the keeper has a
 * thread on each CPU that does nothing but wake, ten thousand times a second.
 */
#ifndef KEEPER_TICKER_H
#define KEEPER_TICKER_H

#include "base/cpuset.h"

/* Each does nothing if that is done already. */
void ticker_start(const struct cpuset *cpus);
void ticker_stop(void);

#endif
