#include "agent/tree/release_state.h"

/* An event that a state does not list is ignored. */
/* clang-format off */
static const enum release_state next[RELEASE_STATES][RELEASE_EVENTS] = {
    [RELEASE_HELD] = {
        [RELEASE_ON_FAILED_LOGIN] = RELEASE_FAILED,
        [RELEASE_ON_NO_NEED]      = RELEASE_UNWANTED,
        [RELEASE_ON_DONE]         = RELEASE_DONE,
        [RELEASE_ON_LEAVING]      = RELEASE_ALONE,
        [RELEASE_ON_BROKEN_LINK]  = RELEASE_CLOSED,
        [RELEASE_ON_TCP_END]      = RELEASE_CLOSED,
        [RELEASE_ON_SILENCE]      = RELEASE_SILENT,
        [RELEASE_ON_NO_KERNEL]    = RELEASE_UNREACHABLE,
    },
    [RELEASE_CLOSED] = {
        [RELEASE_ON_DONE]    = RELEASE_DONE,
        [RELEASE_ON_LEAVING] = RELEASE_ALONE,
        [RELEASE_ON_TCP_END] = RELEASE_CLOSED,
    },
    [RELEASE_ALONE] = {
        [RELEASE_ON_DONE]    = RELEASE_DONE,
        [RELEASE_ON_BEAT]    = RELEASE_ALONE,
        [RELEASE_ON_TCP_END] = RELEASE_ALONE,
    },
    [RELEASE_SILENT] = {
        [RELEASE_ON_DONE]    = RELEASE_DONE,
        [RELEASE_ON_LEAVING] = RELEASE_ALONE,
    },
    [RELEASE_UNREACHABLE] = {
        [RELEASE_ON_DONE]    = RELEASE_DONE,
        [RELEASE_ON_LEAVING] = RELEASE_ALONE,
    },
};
/* clang-format on */

enum release_state release_next(enum release_state state, enum release_event event)
{
    return next[state][event];
}

struct release_waits release_waits(enum release_state state, struct release_facts facts)
{
    enum {
        YOUNG_LOGIN = 2000, /* until this age a login may be about to succeed */
        EXIT_TIMEOUT = 2000,
    };
    uint64_t in_silence = job_time_to_end_in_silence(facts.job, facts.count);
    uint64_t to_end = job_time_to_end(facts.job, facts.count);
    uint64_t youth = YOUNG_LOGIN - LESSER(facts.login_age, YOUNG_LOGIN);
    in_silence -= LESSER(in_silence, facts.silence);
    switch (state) {
    case RELEASE_UNWANTED:
        /* A login that is about to succeed leaves nothing behind if it may finish and see end of file. */
        return (struct release_waits){0, facts.greeted ? EXIT_TIMEOUT : GREATER(youth, RELEASE_MOMENT)};
    case RELEASE_DONE:
        return (struct release_waits){0, EXIT_TIMEOUT};
    case RELEASE_CLOSED:
    case RELEASE_ALONE:
        /*
         * A frozen agent holds its TCP lane open. Nothing shows one that has none, or that is further down.
         * While a lane stays open, a frozen agent or a slow keeper is holding it.
         */
        return (struct release_waits){
            facts.count == 1 && facts.on_tcp ? to_end : job_time_to_end_if_frozen(facts.job, facts.count),
            GREATER(to_end + KILL_TIMEOUT, in_silence)};
    case RELEASE_SILENT:
        return (struct release_waits){in_silence, in_silence + (facts.on_tcp ? EXIT_TIMEOUT : 0)};
    case RELEASE_UNREACHABLE:
        /* The nodes behind it may be reachable. */
        return (struct release_waits){facts.count > 1 ? in_silence : 0, 0};
    default:
        return (struct release_waits){0, 0};
    }
}
