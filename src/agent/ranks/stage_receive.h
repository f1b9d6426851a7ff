/* Passing --stage's files to the keeper, which writes them. */
#ifndef AGENT_RANKS_STAGE_RECEIVE_H
#define AGENT_RANKS_STAGE_RECEIVE_H

#include "transport.h"

/* Clears the frame's tag if the acknowledgement has to wait for the keeper. That paces the sender. */
void stage_receive(struct frame *frame);

#endif
