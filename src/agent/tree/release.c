#include "agent/tree/release.h"

void release_check(struct release *release)
{
    if (!login_over(release->login) || !link_ended(release->link) || timer_running(&release->ending))
        return;
    timer_stop(&release->deadline);
    link_close(release->link);
    release->on_gone(release->login);
}

static void check(void *context)
{
    release_check(context);
}

static void stop_reading(void *context)
{
    struct release *release = context;
    link_close(release->link);
    release_check(release);
}

void release_start(struct release *release, uint64_t patience)
{
    link_hang_up(release->link);
    login_dismiss(release->login, patience);
    timer_start(&release->deadline, patience, stop_reading, release);
}

uint64_t release_time_left(const struct release *release)
{
    uint64_t due = timer_running(&release->ending) ? release->ending.due : 0;
    return due - LESSER(due, loop_now());
}

void release_await(struct release *release, uint64_t milliseconds)
{
    if (milliseconds > release_time_left(release))
        timer_start(&release->ending, milliseconds, check, release);
}

void release_reported(struct release *release)
{
    timer_stop(&release->ending);
}
