/* Notes in each app what the head's copy of its program is like, so that a node with another can say so. */
#ifndef COORDINATOR_FINGERPRINTS_H
#define COORDINATOR_FINGERPRINTS_H

#include "plan/plan.h"

void fingerprints_take(struct plan *plan);

#endif
