#include "agent/tree/release.h"

#include "agent/core/self.h"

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
    if (login->killed && release->state != RELEASE_UNREACHABLE)
        allow(release, RELEASE_MOMENT);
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

bool release_handle(struct release *release, enum release_event event)
{
    enum release_state state = release_next(release->state, event);
    if (state == RELEASE_STAYS)
        return false;
    release->state = state;
    struct release_waits waits = release_waits(
        state,
        (struct release_facts){agent_self()->job, release->count, link_silence(release->link),
                               loop_now() - release->login->started_at,
                               login_phase(release->login->state) == PHASE_RUNNING, release->link->on_tcp});
    if (state == RELEASE_DONE)
        timer_stop(&release->ending);
    allow(release, waits.subtree);
    link_hang_up(release->link);
    login_dismiss(release->login, waits.shell);
    timer_start(&release->deadline, waits.shell, stop_reading, release);
    return true;
}
