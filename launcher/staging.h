/* Sending --stage's files through the tree, a few pieces at a time. */
#ifndef LAUNCHER_STAGING_H
#define LAUNCHER_STAGING_H

#include "launcher/plan.h"

/*
 * In the front: lists the files, and points each program that is among them at its copy. A program given
 * by a relative path is staged too. False after a message.
 */
bool staging_survey(struct plan *plan);
/* Sends all to one node or to ALL_NODES. `done` gets NULL, or what went wrong here. */
void staging_send(uint32_t node, void (*done)(const char *error));
void staging_cancel(void);
/* Adds nothing unless files are being sent. */
void staging_put_progress(struct buffer *line);

#endif
