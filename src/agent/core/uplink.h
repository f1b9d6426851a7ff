/*
 * The way to the parent. Output beyond credit_limit waits here, where other reports can pass it, and not in
 * the kernel or the remote shell. Only MSG_DONE stays behind it, and a rank's failure behind that rank's own.
 */
#ifndef AGENT_CORE_UPLINK_H
#define AGENT_CORE_UPLINK_H

#include "transport.h"

void uplink_start(struct link *link);
void uplink_send(const struct frame *frame);
/* The parent has returned so much credit. */
void uplink_repaid(uint32_t bytes);
/* Drops the output that waits, and all that follows, with a warning. */
void uplink_drop_output(void);

#endif
