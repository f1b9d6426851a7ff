/* What placement walks. Lines name hosts by their index in `plan->hosts`, and each has a slot or more. */
#ifndef LAUNCHER_LAYOUT_H
#define LAUNCHER_LAYOUT_H

#include "launcher/roster.h"

struct layout {
    struct roster all; /* owns `plan->hosts`; its lines are the job's */
    struct lines *own; /* for each program: its -host lists, or no lines */
    uint32_t own_count;
    bool by_node, no_oversubscribe;
};

void layout_free(struct layout *layout);

#endif
