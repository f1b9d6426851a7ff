/* --stacks: what each rank here is doing, with a backtrace where gdb is installed and may attach. */
#ifndef AGENT_QUERIES_STACKS_H
#define AGENT_QUERIES_STACKS_H

#include "transport.h"

/* A row for each rank: pid, program, state, wait channel, and its frames, one to a line. */
void stacks_take(struct frame *frame);
/* The job is ending: kills every gdb, and answers without it. */
void stacks_cancel(void);

#endif
