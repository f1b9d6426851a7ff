/*
 * Tells a kill by the kernel, for lack of memory, from any other SIGKILL. The kernel only counts such
 * kills.
 */
#ifndef KEEPER_MEMORY_H
#define KEEPER_MEMORY_H

#include "mpilite.h"

/* Call it before the first rank starts, and then about each second, so that old kills are not blamed on a
 * rank. */
void memory_watch(void);
/* For a rank that has died of SIGKILL. Fills in the limit if the kernel has counted a kill in the last
 * seconds. */
void memory_explain(struct rank_exit *exit);

#endif
