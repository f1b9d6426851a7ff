/* Joins files/head.h to the machine: its calls become events, and its orders pass through the machine. */
#ifndef COORDINATOR_FILES_LINK_H
#define COORDINATOR_FILES_LINK_H

#include "files/head.h"

/* Once the machine has started. */
void files_link_open(void);
/* --recover: the job that it ends at once has, as its results, those that dead jobs have left on the nodes.
 */
void files_link_recover(void);

#endif
