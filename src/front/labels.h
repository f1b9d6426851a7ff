/* What the user sees: the ranks' lines with their labels, mpilite's messages, and the progress line. */
#ifndef FRONT_LABELS_H
#define FRONT_LABELS_H

#include "front/output_queue.h"
#include "plan/plan.h"
#include "transport.h"

/* `began` is the wall clock from which the label %t counts. */
void labels_start(const struct plan *plan, uint64_t began);
/* Takes MSG_FRONT_RANK. It calls `open_file` for each of the rank's output files, with the tag of MSG_OUTPUT.
 */
void labels_introduce(struct frame *frame, void (*open_file)(uint32_t tag, const char *path));
void labels_set_file(uint32_t tag, struct output_queue *queue);
/* A new attempt begins, whose output must not continue a line of the last one's. */
void labels_begin_attempt(void);
void labels_show_output(const struct frame *frame);
void labels_show_message(const char *format, ...) PRINTF(1, 2);
void labels_show_progress(const char *text);

#endif
