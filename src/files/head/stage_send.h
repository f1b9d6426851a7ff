/* Sends the files of --stage and --ship through the tree, as fast as the slowest node takes them. A helper
 * reads them, and is told which nodes want which. It is a client of the machine. */
#ifndef FILES_HEAD_STAGE_SEND_H
#define FILES_HEAD_STAGE_SEND_H

#include "base/buffer.h"

/* Sends all to one node or to ALL_NODES, and then raises EVENT_FILES_SENT. It stops if the job ends. */
void stage_send_start(uint32_t node);
/* Adds nothing unless files are being sent. */
void stage_send_put_progress(struct buffer *line);
/* Stops the helper, if one runs. Returns the path on which it hung, or NULL. */
const char *stage_send_stop(void);

#endif
