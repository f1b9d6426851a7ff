/* The owner's side of a task. */
#include "common/task.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "common/task_helper.h"

/* Milliseconds. */
enum { NOTICEABLE = 200, SECOND_LOOK = 250 };

/*
 * Returns the milliseconds until the next look, or 0 if the task hangs. The age of its progress includes time
 * for which the whole machine was frozen, so a second look must find that progress to be the last still.
 */
static uint32_t look_at(struct task *task)
{
    struct helper_progress progress = helper_progress(&task->helper);
    uint32_t second_look = GREATER(LESSER(SECOND_LOOK, task->plan.patience / 2), 1);
    uint32_t suspicious = task->plan.patience - second_look, suspect = task->suspect;
    task->suspect = 0;
    if (task->plan.may_idle && !progress.waiting)
        return GREATER(suspicious, 1);
    if (progress.age < suspicious)
        return suspicious - progress.age;
    task->suspect = progress.mark;
    return suspect == progress.mark ? 0 : second_look;
}

static struct task_end end_of(const struct task *task, int outcome)
{
    const struct task_plan *plan = &task->plan;
    struct task_end end = {.outcome = outcome};
    if (outcome == TASK_KILLED)
        end.message = text_copy(TASK_WAS_KILLED);
    if (outcome != TASK_HUNG && outcome != TASK_TOO_LONG)
        return end;
    end.path = outcome == TASK_HUNG ? helper_stuck_on(&task->helper, 0) : NULL;
    const char *subject = plan->subject ? plan->subject : "mpilite-helper";
    end.message =
        hang_message(plan->hang, (struct hang_facts){end.path ? end.path : subject, subject,
                                                     outcome == TASK_HUNG ? plan->patience : plan->timeout});
    return end;
}

static int outcome_at_end_of_file(const struct task *task)
{
    return helper_progress(&task->helper).finished ? TASK_DONE : TASK_KILLED;
}

void task_stop(struct task *task)
{
    if (!task->running)
        return;
    task->running = false;
    timer_stop(&task->look);
    timer_stop(&task->deadline);
    stream_close(&task->stream);
    helper_stop(&task->helper);
}

static void finish(struct task *task, int outcome)
{
    struct task_end end = end_of(task, outcome);
    task_stop(task);
    task->plan.on_end(task->plan.context, &end);
    free(end.message);
}

static void report_hang(struct task *task)
{
    task->reported = task->suspect;
    char *message = end_of(task, TASK_HUNG).message;
    task->plan.on_hang(task->plan.context, message);
    free(message);
}

static void look(void *context)
{
    struct task *task = context;
    uint32_t wait = look_at(task);
    if (!wait && !task->plan.on_hang) {
        finish(task, TASK_HUNG);
        return;
    }
    timer_start(&task->look, wait ? wait : task->plan.patience, look, task);
    if (!wait && task->reported != task->suspect)
        report_hang(task);
}

static void time_out(void *context)
{
    finish(context, TASK_TOO_LONG);
}

static bool is_heard(const struct task *task)
{
    return task->running && !task->stream.paused;
}

static void deliver(void *context)
{
    struct task *task = context;
    struct frame frame;
    for (bool bad; is_heard(task) && frame_take(&task->stream.in, &frame, &bad);)
        task->plan.on_frame(task->plan.context, &frame);
}

/* A paused stream is not read, so every frame has been delivered by the end of file. */
static void hear_end(void *context, int error)
{
    (void)error;
    finish(context, outcome_at_end_of_file(context));
}

static bool start_helper(struct task *task, const struct task_plan *plan)
{
    *task = (struct task){.plan = *plan};
    return helper_start(&task->helper, task_helper_main, &task->plan, &plan->helper);
}

bool task_start(struct task *task, const struct task_plan *plan)
{
    if (!start_helper(task, plan))
        return false;
    task->running = true;
    task->stream = (struct stream){.on_input = deliver, .on_end = hear_end, .context = task};
    stream_open(&task->stream, task->helper.fd, task->helper.fd);
    if (plan->patience)
        timer_start(&task->look, look_at(task), look, task);
    if (plan->timeout)
        task_set_timeout(task, plan->timeout);
    return true;
}

/* Reads once, and passes on the frames that are whole. False at the end of file. */
static bool read_frames(struct task *task, struct buffer *input)
{
    enum { STEP = 16 << 10 };
    struct frame frame;
    ssize_t got = read(task->helper.fd, buffer_room(input, STEP), STEP);
    input->size += (size_t)GREATER(got, 0);
    for (bool bad; frame_take(input, &frame, &bad);)
        task->plan.on_frame(task->plan.context, &frame);
    return got > 0 || (got < 0 && errno == EINTR);
}

/* Time is counted in the ticks in which nothing came, which leaves out the time for which we were frozen. */
static int await_outcome(struct task *task, struct buffer *input)
{
    enum { TICK = 25 };
    const struct task_plan *plan = &task->plan;
    for (uint64_t now = 0, look_due = 0;;) {
        if (poll(&(struct pollfd){task->helper.fd, POLLIN, 0}, 1, TICK) <= 0)
            now += TICK;
        else if (!read_frames(task, input))
            return outcome_at_end_of_file(task);
        if (plan->patience && now >= look_due && (look_due = now + look_at(task)) == now)
            return TASK_HUNG;
        if (plan->timeout && now >= plan->timeout)
            return TASK_TOO_LONG;
    }
}

bool task_run(const struct task_plan *plan, struct task_end *end)
{
    struct task task;
    struct buffer input = {0};
    if (!start_helper(&task, plan))
        return false;
    *end = end_of(&task, await_outcome(&task, &input));
    buffer_free(&input);
    file_close(&task.helper.fd);
    helper_stop(&task.helper);
    return true;
}

const char *task_stuck_on(const struct task *task)
{
    return helper_stuck_on(&task->helper, NOTICEABLE);
}

char *task_abandon(struct task *task, enum hang hang)
{
    const char *path = task_stuck_on(task);
    char *message = path ? hang_message(hang, (struct hang_facts){.path = path}) : NULL;
    task_stop(task);
    return message;
}

void task_give(struct task *task, const struct frame *frame)
{
    if (task->running)
        frame_write(&task->stream, frame);
}

void task_hang_up(struct task *task)
{
    if (task->running)
        stream_hang_up(&task->stream);
}

void task_pause(struct task *task, bool paused)
{
    if (!task->running || paused == task->stream.paused)
        return;
    stream_pause(&task->stream, paused);
    deliver(task);
}

void task_set_may_idle(struct task *task, bool may_idle)
{
    if (task->running && task->plan.may_idle && !may_idle)
        helper_given_work(&task->helper);
    task->plan.may_idle = may_idle;
}

void task_set_patience(struct task *task, uint64_t milliseconds)
{
    task->plan.patience = (uint32_t)LESSER(milliseconds, UINT32_MAX);
}

void task_set_timeout(struct task *task, uint32_t milliseconds)
{
    task->plan.timeout = milliseconds;
    if (task->running)
        timer_start(&task->deadline, milliseconds, time_out, task);
}

void task_wake(const struct task *task)
{
    if (task->helper.pid)
        kill(task->helper.pid, SIGCONT);
}

void task_poll(struct task *task)
{
    while (stream_read(&task->stream))
        continue;
}

pid_t task_disown(struct task *task)
{
    pid_t pid = task->helper.pid;
    task->helper.pid = 0;
    return pid;
}
