/*
 * The variables for ranks that outnumber the CPUs which they can really have. Most MPI libraries spin while
 * they wait, and so take the time of the rank that they are waiting for.
 */
#ifndef KEEPER_CROWDING_H
#define KEEPER_CROWDING_H

#include "common/launch.h"

struct crowding {
    bool takes_shares;
    char *reason;             /* for -v: why something is set, or NULL */
    struct strings variables; /* NAME=VALUE: defaults, which give way to the user's */
};

/* Call it as early as can be, so that jobs which start at the same time see this one. */
void crowding_announce(const struct cpu_claim *claim);
/* `command` is the text of the command line and of its wrapper scripts. */
struct crowding crowding_judge(const struct cpu_claim *claim, const struct strings *env, const char *command,
                               bool torch);
/* The job's library never gives way, so keeper/ticker.h is to run whenever the CPUs are crowded. */
void crowding_use_ticker(void);
/* Call it when the number of ranks that can run has changed, and about each second. */
void crowding_review(uint32_t ranks);

#endif
