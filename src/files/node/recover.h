/* In the keeper, for --recover: the results that dead jobs have left on this node. */
#ifndef FILES_NODE_RECOVER_H
#define FILES_NODE_RECOVER_H

#include "files/node/results.h"

/* Looks for them, and returns their directories as one text to free; NULL if there is none. */
char *recover_find(const char *host);
/* Those of each job and attempt are in a folder mpilite-JOB-ATTEMPT/HOST. */
struct results recover_results(void);
/* Removes them all. Returns NULL, or a message to free about what stays. */
char *recover_remove(void);

#endif
