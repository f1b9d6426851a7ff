/* In the keeper: writing the files of --stage and --ship, from MSG_STAGE or from the node's cache. */
#ifndef FILES_NODE_STAGE_H
#define FILES_NODE_STAGE_H

#include "transport.h"

bool stage_has_begun(void);
/* Takes the keeper's link, and the scratch directory or "" if there is none. */
void stage_open(const struct job *job, uint32_t node, struct link *link, const char *scratch);
/* Takes MSG_STAGE, and acknowledges it once it is written. A failure is reported as MSG_LOST. */
void stage_receive(const struct frame *frame);
/* Makes an app's directory an absolute path. */
void stage_resolve(char **directory);
/* Gives up a transfer that was cut short. */
void stage_end(void);

#endif
