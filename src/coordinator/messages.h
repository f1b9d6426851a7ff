/* The machine's messages to the user. Those about many hosts wait a moment, so that they can share a line. */
#ifndef COORDINATOR_MESSAGES_H
#define COORDINATOR_MESSAGES_H

#include "coordinator/state.h"

void say(struct machine *machine, const char *format, ...) PRINTF(2, 3);
/* Says each line of the text, and frees it. */
void say_lines(struct machine *machine, struct buffer *text);
/*
 * Says "HOSTS: text" within `milliseconds`, in one line for all the nodes that give the same cause by then.
 * The text is the first node's.
 */
void say_grouped(struct machine *machine, uint32_t node, const char *cause, const char *text,
                 uint32_t milliseconds);
/* Says that running nodes were lost, in one line with others that are lost in the same way soon after. */
void say_lost(struct machine *machine, const struct lost_nodes *lost);

/* These say at once what is waiting: from say_grouped, and from say_lost. */
void messages_say_groups(struct machine *machine);
void messages_say_losses(struct machine *machine);

event_handler messages_due;

void messages_free(struct machine *machine);

#endif
