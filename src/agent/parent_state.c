#include "agent/parent_state.h"

/* An event that a state does not list is ignored. */
/* clang-format off */
static const enum parent_state next[PARENT_STATES][PARENT_EVENTS] = {
    [PARENT_AWAITED] = {
        [PARENT_ON_SETUP] = PARENT_LINKED,
        [PARENT_ON_LOSS]  = PARENT_LEFT,
    },
    [PARENT_LINKED] = {
        [PARENT_ON_FREEZE]  = PARENT_FROZEN,
        [PARENT_ON_CUT_OFF] = PARENT_CUT_OFF,
        [PARENT_ON_LOSS]    = PARENT_LOST,
        [PARENT_ON_DONE]    = PARENT_TOLD,
    },
    [PARENT_FROZEN] = {
        [PARENT_ON_WORD] = PARENT_LINKED,
        [PARENT_ON_LOSS] = PARENT_LOST,
        [PARENT_ON_DONE] = PARENT_TOLD_FROZEN,
    },
    [PARENT_CUT_OFF] = {
        [PARENT_ON_LOSS] = PARENT_LOST,
        [PARENT_ON_DONE] = PARENT_TOLD,
    },
    [PARENT_LOST] = {
        [PARENT_ON_DONE] = PARENT_LEFT_ALONE,
    },
    [PARENT_TOLD] = {
        [PARENT_ON_FREEZE] = PARENT_TOLD_FROZEN,
        [PARENT_ON_LOSS]   = PARENT_LEFT,
    },
    [PARENT_TOLD_FROZEN] = {
        [PARENT_ON_WORD] = PARENT_TOLD,
        [PARENT_ON_LOSS] = PARENT_LEFT,
    },
};
/* clang-format on */

enum parent_state parent_next(enum parent_state state, enum parent_event event)
{
    return next[state][event];
}

bool parent_is_linked(enum parent_state state)
{
    return state != PARENT_AWAITED && state != PARENT_LOST && state < PARENT_LEFT;
}

bool parent_is_cut_off(enum parent_state state)
{
    return state == PARENT_CUT_OFF || state == PARENT_LOST;
}

/*
 * To be found frozen, the kernel must have answered well after the silence began. To stay so, less will
 * do.
 */
uint32_t parent_answer_window(enum parent_state state, uint32_t node_timeout)
{
    return state == PARENT_FROZEN || state == PARENT_TOLD_FROZEN ? node_timeout : node_timeout / 2;
}

/*
 * A silent head whose kernel still answers is frozen, as by a scheduler, and may come back. Any other parent
 * that is silent for so long has been given up, and we with it.
 */
enum parent_event parent_judge_silence(uint64_t silence, uint32_t node_timeout, bool kernel_answers)
{
    return silence < node_timeout ? PARENT_ON_WORD : kernel_answers ? PARENT_ON_FREEZE : PARENT_ON_LOSS;
}
