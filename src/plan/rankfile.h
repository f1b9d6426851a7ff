/* Open MPI's rank files: a line "rank 3=n1 slot=0:2-3" for each rank. */
#ifndef PLAN_RANKFILE_H
#define PLAN_RANKFILE_H

#include "plan/hostset.h"

/*
 * Replaces the lines of `hosts` with one for each rank, and adds each rank's slot, or "", to `slots`. If
 * there are hosts already, the file must name those. `text` is decoded, and is cut up in place. Returns NULL,
 * or a message to free that says where the mistake is.
 */
char *rankfile_parse(struct hostset *hosts, const char *path, char *text, struct strings *slots);

#endif
