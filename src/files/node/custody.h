/*
 * The hold on results that have not been fetched. While it lasts, no process removes the staged and the
 * shipped files, and --clean does not. Each path is that of a directory of SCRATCH_STAGE.
 */
#ifndef FILES_NODE_CUSTODY_H
#define FILES_NODE_CUSTODY_H

#include <stdbool.h>
#include <time.h>

/* Begins the hold on this job's own results. False with errno. */
bool custody_hold(void);
/* Lets the shipped files go all the same. */
void custody_forgo_shipped(void);
/* Ends a hold. Returns NULL, or a message to free. */
char *custody_release(const char *path);
/* When a hold began, which was before the job's first rank started. */
struct timespec custody_held_since(const char *path);

#endif
