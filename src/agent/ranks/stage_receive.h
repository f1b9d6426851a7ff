/* Receiving --stage's files into a private directory. */
#ifndef AGENT_RANKS_STAGE_RECEIVE_H
#define AGENT_RANKS_STAGE_RECEIVE_H

#include "transport.h"

void stage_receive(struct frame *frame);
/* An app's directory as an absolute path, handed over. */
char *stage_resolve(const char *directory);

#endif
