/* What the user sees: the ranks' lines with their labels, mpilite's messages, and the progress line. */
#ifndef FRONT_LABELS_H
#define FRONT_LABELS_H

#include "plan/plan.h"
#include "transport.h"

void display_start(const struct plan *plan, uint64_t began);
/* Takes MSG_RANK, and opens the rank's files. False after a message. */
bool display_introduce(struct frame *frame);
void display_output(const struct frame *frame);
void display_message(const char *format, ...) PRINTF(1, 2);
void display_progress(const char *text);

#endif
