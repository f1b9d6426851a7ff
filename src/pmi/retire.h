/* Worlds that have ended. */
#ifndef PMI_RETIRE_H
#define PMI_RETIRE_H

#include "pmi/core/internal.h"

/* Call it once for each proc, when all else that follows from its end is done. */
void retire_proc_gone(struct service *service, uint32_t proc);
void retire_on_message(struct service *service, struct reader body);

#endif
