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

static void check(void *context)
{
    release_check(context);
}

/* The subtree may need so long to end. A longer time that was set before stands. */
static void allow(struct release *release, uint64_t milliseconds)
{
    if (milliseconds > (timer_running(&release->ending) ? time_until(release->ending.due) : 0))
        timer_start(&release->ending, milliseconds, check, release);
}

void release_check(struct release *release)
{
    struct login *login = release->login;
    if (login->killed && release->reason != RELEASE_UNREACHABLE)
        allow(release, MOMENT);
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
    const struct job *job = agent_self()->job;
    uint64_t in_silence = job_time_to_end_in_silence(job, release->count);
    in_silence -= LESSER(in_silence, link_silence(release->link));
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
        /* A frozen agent holds its TCP lane open. Nothing shows one that has none, or that is further down.
         */
        allow(release, release->count == 1 && release->link->on_tcp
                           ? job_time_to_end(job, 1)
                           : job_time_to_end_if_frozen(job, release->count));
        /* While a lane stays open, a frozen agent or a slow keeper is holding it. */
        return GREATER(job_time_to_end(job, release->count) + KILL_TIMEOUT, in_silence);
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
