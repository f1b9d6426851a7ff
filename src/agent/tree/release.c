#include "agent/tree/release.h"

#include "agent/core/self.h"

enum {
    YOUNG_LOGIN = 2000, /* until this age a login may be about to succeed */
    MOMENT = 250,       /* in which a shell or an agent that has nothing to end sees end of file and exits */
    EXIT_TIMEOUT = 2000,
};

static uint64_t time_until(uint64_t time)
{
    return time - LESSER(time, loop_now());
}

/* How long the subtree needs if nothing but silence tells it that it is lost. */
static uint64_t needs_in_silence(const struct release *release)
{
    uint64_t time = job_time_to_end_in_silence(agent_self()->job, release->count);
    return time - LESSER(time, link_silence(release->link));
}

static uint64_t needs_if_frozen(const struct release *release)
{
    bool silent = release->login->phase == PHASE_RUNNING &&
                  link_silence(release->link) > 2 * (uint64_t)job_beat(agent_self()->job);
    return silent ? needs_in_silence(release) : 0;
}

uint64_t release_time_needed(const struct release *release)
{
    if (!release->begun)
        return GREATER(needs_if_frozen(release), time_until(release->needs_until));
    return timer_running(&release->ending) ? time_until(release->ending.due) : 0;
}

static void check(void *context)
{
    release_check(context);
}

/* The subtree may need so long to end. A longer time that was set before stands. */
static void allow(struct release *release, uint64_t milliseconds)
{
    if (milliseconds > release_time_needed(release))
        timer_start(&release->ending, milliseconds, check, release);
}

void release_check(struct release *release)
{
    struct login *login = release->login;
    /* Without TCP, nothing shows whether a frozen agent is left behind a shell that was killed. */
    bool may_be_frozen = release->reason == RELEASE_CLOSED && !release->link->on_tcp;
    if (login->killed && release->reason != RELEASE_UNREACHABLE)
        allow(release, GREATER(MOMENT, may_be_frozen ? needs_if_frozen(release) : 0));
    login->killed = false;
    /* A keeper speaks only for its own node. */
    if (login->swept && release->count == 1)
        timer_stop(&release->ending);
    if (!login_over(login) || !link_ended(release->link) || timer_running(&release->ending))
        return;
    timer_stop(&release->deadline);
    link_close(release->link);
    release->on_gone(login);
}

static void stop_reading(void *context)
{
    struct release *release = context;
    link_close(release->link);
    release_check(release);
}

/* Sets how long the subtree is waited for, and returns how long its shell and its link are. */
static uint64_t plan_wait(struct release *release)
{
    uint64_t below = time_until(release->needs_until), in_silence = GREATER(needs_in_silence(release), below),
             closed = GREATER(job_time_to_end(agent_self()->job, release->count), below);
    switch (release->reason) {
    case RELEASE_FAILED:
        break;
    case RELEASE_UNWANTED:
        /* A login that is about to succeed leaves nothing behind if it may finish and see end of file. */
        if (release->login->phase == PHASE_RUNNING)
            return EXIT_TIMEOUT;
        return GREATER(time_until(release->login->started_at + YOUNG_LOGIN), MOMENT);
    case RELEASE_DONE:
        timer_stop(&release->ending);
        return EXIT_TIMEOUT;
    case RELEASE_CLOSED:
        /* While a lane stays open, a frozen agent or a slow keeper is holding it. */
        allow(release, closed);
        return GREATER(closed + KILL_TIMEOUT, in_silence);
    case RELEASE_SILENT:
        allow(release, in_silence);
        return in_silence + (release->link->on_tcp ? EXIT_TIMEOUT : 0);
    case RELEASE_UNREACHABLE:
        /* The nodes behind it may be reachable. */
        allow(release, release->count > 1 ? in_silence : 0);
        break;
    }
    return 0;
}

void release_start(struct release *release, enum release_reason reason)
{
    release->begun = true;
    release->reason = reason;
    uint64_t patience = plan_wait(release);
    link_hang_up(release->link);
    login_dismiss(release->login, patience);
    timer_start(&release->deadline, patience, stop_reading, release);
}

void release_hear_beat(struct release *release, uint32_t needed)
{
    release->needs_until = loop_now() + needed;
}
