/* Shows what the coordinator sends for the user, in its order, and gives credit for what has been written. */
#ifndef FRONT_SHOW_H
#define FRONT_SHOW_H

#include "plan/attempt.h"
#include "transport.h"

struct show_hooks {
    void (*progress)(void);    /* show_is_done may have changed */
    void (*failed)(int error); /* output cannot be written; a message has said so unless that is EPIPE */
};

/* Opens the event log; writers_start comes later. Credit goes back on `link`. False after a message. */
bool show_prepare(const struct attempt *attempt, struct link *link, const struct show_hooks *hooks);
void show_begin_attempt(void);
/* Takes MSG_OUTPUT, MSG_FRONT_RANK, MSG_FRONT_SAY, MSG_FRONT_PRINT and MSG_FRONT_PROGRESS. */
void show_frame(struct frame *frame);
/* Whether all of it is written, or dropped. */
bool show_is_done(void);

#endif
