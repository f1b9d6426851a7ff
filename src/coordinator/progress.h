/* The line on the user's terminal that shows a slow launch. */
#ifndef COORDINATOR_PROGRESS_H
#define COORDINATOR_PROGRESS_H

/* Keeps it up to date until the nodes have joined and the files are staged. */
void progress_start(void);

#endif
