/* --stacks: what each rank here is doing, with a backtrace where gdb is installed and may attach. */
#ifndef AGENT_QUERIES_STACKS_H
#define AGENT_QUERIES_STACKS_H

#include <sys/types.h>

#include "transport.h"

/* A row for each rank: pid, program, state, wait channel, and its frames, one to a line. */
void stacks_take(struct frame *frame);
bool stacks_reaped(pid_t pid);
void stacks_cancel(void);
bool stacks_over(void);

#endif
