#include "agent/ranks/stage_receive.h"

#include "agent/core/self.h"
#include "agent/ranks/keeper_link.h"

void stage_receive(struct frame *frame)
{
    if (agent_self()->idle)
        return;
    keeper_link_order(frame);
    frame->tag = 0;
}
