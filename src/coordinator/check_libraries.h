/* --check PROGRAM: what the nodes' answers say about the program's libraries, and about --ship. */
#ifndef COORDINATOR_CHECK_LIBRARIES_H
#define COORDINATOR_CHECK_LIBRARIES_H

#include "coordinator/machine.h"

/*
 * Compares two answers to CHECK_PROGRAM. Returns "same", "missing" or "differs", and in the last two cases
 * passes the problem to `note`.
 */
const char *check_libraries_compare(const struct records *records, const struct answer *answer,
                                    const struct answer *model,
                                    void (*note)(uint32_t node, const char *problem));
/* With --ship, passes a problem to `note` if no program fits the node's CPU. */
void check_libraries_fit(const struct plan *plan, uint32_t node, const char *cpu,
                         void (*note)(uint32_t node, const char *problem));

#endif
