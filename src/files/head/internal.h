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
    const struct world *world; /* of files_note_world, or NULL */
    struct buffer ledger;      /* empty until a set of this attempt has changed it */
} files_head;

/* Says it unless --quiet was given, and frees it. */
void files_warn(char *text);
void files_take_ledger(struct buffer *ledger);

void stage_send_put_progress(struct buffer *line);
void fetch_put_progress(struct buffer *line);

#endif
