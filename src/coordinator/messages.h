/* How the coordinator speaks to the user, through the front. */
#ifndef COORDINATOR_MESSAGES_H
#define COORDINATOR_MESSAGES_H

#include "common/rows.h"
#include "coordinator/records.h"
#include "transport.h"

void voice_start(struct link *front, const struct records *records);
void say(const char *format, ...) PRINTF(1, 2);
/*
 * Says "HOSTS: text" within `milliseconds`, in one line for all the nodes that give the same cause by
 * then. The text is the first one's.
 */
void say_together(uint32_t node, const char *cause, const char *text, uint32_t milliseconds);
void voice_flush(void);
/* A report for stdout. Frees the rows. */
void voice_answer(const struct column *columns, struct rows *rows);
/* Keeps the progress line up to date until the nodes have joined and the files are staged. */
void voice_show_progress(void);
/* Tells the front who a new world's procs are, for labels and files. */
void voice_introduce(const struct world *world);

#endif
