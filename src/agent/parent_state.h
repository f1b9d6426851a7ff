/* The states of an agent's link to its parent. This does no I/O. */
#ifndef AGENT_PARENT_STATE_H
#define AGENT_PARENT_STATE_H

#include <stdbool.h>
#include <stdint.h>

enum parent_state {
    PARENT_STAYS,   /* no state: the event changes nothing */
    PARENT_AWAITED, /* MSG_SETUP has yet to come */
    PARENT_LINKED,
    PARENT_FROZEN,  /* it is the head, and silent, but its kernel answers. The ranks are held */
    PARENT_CUT_OFF, /* it, or an agent above it, has lost its own parent */
    PARENT_LOST,    /* this agent ends its subtree alone */
    /*
     * MSG_DONE is sent. We wait for the hang-up, since closing a socket with unread input throws output
     * away.
     */
    PARENT_TOLD,
    PARENT_TOLD_FROZEN,
    /* This agent exits once its last words are written. */
    PARENT_LEFT,       /* with status 0: nothing of its subtree is, or ever was, there */
    PARENT_LEFT_ALONE, /* with STATUS_LOST: it has cleaned up after PARENT_LOST */
    PARENT_STATES
};

enum parent_event {
    PARENT_ON_SETUP,
    PARENT_ON_WORD, /* it has been heard within --node-timeout */
    PARENT_ON_FREEZE,
    PARENT_ON_CUT_OFF, /* its MSG_END says so */
    PARENT_ON_LOSS,    /* a lane has ended, it is silent, or this agent got a signal */
    PARENT_ON_DONE,    /* this agent's subtree is swept and drained */
    PARENT_EVENTS
};

enum parent_state parent_next(enum parent_state state, enum parent_event event);
/* Whether reports go to it, and its orders count. */
bool parent_is_linked(enum parent_state state);
/* Whether an agent that waits for no parent any more must not wait long for its children either. */
bool parent_is_cut_off(enum parent_state state);

/*
 * Within how many milliseconds the kernel of a silent parent must have answered, for it to count as
 * frozen.
 */
uint32_t parent_answer_window(enum parent_state state, uint32_t node_timeout);
enum parent_event parent_judge_silence(uint64_t silence, uint32_t node_timeout, bool kernel_answers);

#endif
