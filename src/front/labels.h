/* What the user sees: the ranks' lines with their labels, mpilite's messages, and the progress line. */
#ifndef FRONT_LABELS_H
#define FRONT_LABELS_H

#include "common/task.h"
#include "front/output_queue.h"
#include "plan/plan.h"
#include "transport.h"

/* `began` is the wall clock from which the label %t counts. */
void labels_start(const struct plan *plan, uint64_t began);
/*
 * Takes MSG_FRONT_RANK. It calls `open_file` for each of the rank's output files, with the tag of
 * MSG_OUTPUT.
 */
void labels_introduce(struct frame *frame, void (*open_file)(uint32_t tag, const char *path));
void labels_set_file(uint32_t tag, struct output_queue *queue);
/* A new attempt begins, whose output must not continue a line of the last one's. */
void labels_begin_attempt(void);
void labels_show_output(const struct frame *frame);
void labels_show_message(const char *format, ...) PRINTF(1, 2);
/* For `on_hang` of a task that the job goes on waiting for, which is warned of after so many milliseconds. */
enum { WARN_OF_HANG_AFTER = 10 * 1000 };
void labels_show_hang(void *context, const char *message);
/* Stops a task, and names the path if it was waiting for one. */
void labels_abandon(struct task *task);
void labels_show_progress(const char *text);

#endif
