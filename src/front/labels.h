/* What the user sees: the ranks' lines with their labels, mpilite's messages, and the progress line. */
#ifndef FRONT_LABELS_H
#define FRONT_LABELS_H

#include "plan/plan.h"
#include "transport.h"

/* `began` is the wall clock from which the label %t counts. */
void labels_start(const struct plan *plan, uint64_t began);
/* Takes MSG_FRONT_RANK, and opens the rank's output files. False after a message. */
bool labels_introduce(struct frame *frame);
void labels_show_output(const struct frame *frame);
void labels_show_message(const char *format, ...) PRINTF(1, 2);
void labels_show_progress(const char *text);

#endif
