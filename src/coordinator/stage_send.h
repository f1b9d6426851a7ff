/* Sending --stage's files through the tree, a few pieces at a time. */
#ifndef COORDINATOR_STAGE_SEND_H
#define COORDINATOR_STAGE_SEND_H

#include "base/buffer.h"

/* Sends all to one node or to ALL_NODES. `done` gets NULL, or what went wrong here. */
void stage_send_start(uint32_t node, void (*done)(const char *error));
void stage_send_cancel(void);
/* Adds nothing unless files are being sent. */
void stage_send_put_progress(struct buffer *line);

#endif
