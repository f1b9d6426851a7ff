/* What the user sees: the ranks' lines with their labels, mpilite's messages, and the progress line. */
#ifndef LAUNCHER_DISPLAY_H
#define LAUNCHER_DISPLAY_H

#include "launcher/plan.h"
#include "transport.h"

void display_start(const struct plan *plan, uint64_t began);
/* Whether the front must be told who each proc is. */
bool display_dresses(const struct output_plan *output);
/* Takes MSG_RANK, and opens the rank's files. False after a message. */
bool display_introduce(struct frame *frame);
void display_output(const struct frame *frame);
void display_message(const char *format, ...) PRINTF(1, 2);
void display_progress(const char *text);

#endif
