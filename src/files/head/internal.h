/* What the parts of files/head.h share. */
#ifndef FILES_HEAD_INTERNAL_H
#define FILES_HEAD_INTERNAL_H

#include "files/head.h"

/* The arguments of files_start. */
extern struct files_head {
    const struct attempt *attempt;
    const struct plan *plan;
    const struct host *hosts;
    const struct files_hooks *hooks;
} files_head;

void stage_send_put_progress(struct buffer *line);
void fetch_put_progress(struct buffer *line);

#endif
