/* Tasks, with real helpers. A FIFO that nobody has open stands for a file system that hangs. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/proc.h"
#include "common/task.h"
#include "tests/unit/suite.h"

enum { PATIENCE = 400, LONG = 60 * 1000 };

static char directory[] = "/tmp/test_task.XXXXXX";
static struct task task;
static struct {
    struct buffer frames;
    int ends, outcome;
    char *path, *message;
} heard;

static void enter_directory(void)
{
    ck_assert(mkdtemp(directory) && chdir(directory) == 0 && mkfifo("fifo", 0600) == 0);
}

static void leave_directory(void)
{
    free(file_remove_tree(directory));
}

static void take_frame(void *context, struct frame *frame)
{
    (void)context;
    put_format(&heard.frames, "%u:%s ", frame->tag, get_string(&frame->body));
}

static void take_end(void *context, const struct task_end *end)
{
    (void)context;
    heard.ends++;
    heard.outcome = end->outcome;
    heard.path = text_copy(end->path ? end->path : "");
    heard.message = text_copy(end->message ? end->message : "");
    loop_stop();
}

/* Each test of this function runs twice: on the loop, and blocking. */
static void run_to_end(bool blocking, struct task_plan plan)
{
    struct task_end end;
    plan.on_frame = take_frame;
    plan.on_end = take_end;
    ck_assert(blocking ? task_run(&plan, &end) : task_start(&task, &plan));
    if (blocking) {
        take_end(NULL, &end);
        free(end.message);
    } else {
        loop_run();
    }
    ck_assert_int_eq(heard.ends, 1);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}

static void pause_for(long milliseconds)
{
    nanosleep(&(struct timespec){0, milliseconds * 1000000}, NULL);
}

static void say_two_things(void *context)
{
    task_post_text(1, "one");
    task_post_text(2, "two");
    if (context)
        raise(SIGKILL);
}

START_TEST(frames_come_before_the_end)
{
    bool killed = _i / 2;
    run_to_end(_i % 2, (struct task_plan){say_two_things, .context = killed ? &task : NULL});
    ck_assert_str_eq(buffer_text(&heard.frames), "1:one 2:two ");
    ck_assert_int_eq(heard.outcome, killed ? TASK_KILLED : TASK_DONE);
    ck_assert_str_eq(heard.message, killed ? "mpilite-helper was killed" : "");
}
END_TEST

static void open_fifo(void *context)
{
    (void)context;
    WAITING_FOR("outer");
    file_open("fifo", O_RDONLY);
}

START_TEST(a_call_that_hangs_is_named)
{
    uint64_t began = boot_clock();
    run_to_end(_i, (struct task_plan){open_fifo, .patience = PATIENCE, .may_idle = true, .hang = HANG_FETCH});
    ck_assert_uint_ge(boot_clock() - began, PATIENCE - 5);
    ck_assert_int_eq(heard.outcome, TASK_HUNG);
    ck_assert_str_eq(heard.path, "fifo");
    ck_assert_str_eq(
        heard.message,
        "still writing fifo after 0.4 s; see whether its file system hangs, or raise --start-timeout");
}
END_TEST

static void hang_after_an_inner_call(void *context)
{
    (void)context;
    WAITING_FOR("outer");
    file_access("inner", F_OK);
    pause();
}

START_TEST(the_outer_path_counts_again_after_an_inner_call)
{
    run_to_end(_i, (struct task_plan){hang_after_an_inner_call, .patience = PATIENCE, .may_idle = true});
    ck_assert_str_eq(heard.path, "outer");
}
END_TEST

static void stand_still(void *context)
{
    (void)context;
    file_access("fifo", F_OK);
    pause();
}

START_TEST(silence_is_a_hang_unless_the_task_may_idle)
{
    bool may_idle = _i / 2;
    run_to_end(_i % 2, (struct task_plan){stand_still, .patience = PATIENCE / 4, .may_idle = may_idle,
                                          .timeout = may_idle ? PATIENCE : LONG, .hang = HANG_ON_NODE,
                                          .subject = "the work"});
    ck_assert_int_eq(heard.outcome, may_idle ? TASK_TOO_LONG : TASK_HUNG);
    ck_assert_str_eq(heard.path, "");
    ck_assert(text_starts(heard.message, "the work does not answer"));
}
END_TEST

static void work_slowly(void *context)
{
    (void)context;
    for (uint64_t began = boot_clock(); boot_clock() - began < 3 * (uint64_t)PATIENCE;) {
        WAITING_FOR("slow");
        pause_for(1);
    }
}

START_TEST(many_short_calls_are_no_hang)
{
    run_to_end(_i, (struct task_plan){work_slowly, .patience = 2 * PATIENCE});
    ck_assert_int_eq(heard.outcome, TASK_DONE);
}
END_TEST

static void run_script(void *context)
{
    struct strings argv = {(char *[]){text_copy("sh"), text_copy("-c"), context, NULL}, 3};
    struct buffer output = {0};
    bool ran = task_run_program(&argv, &output, 100);
    task_post_text(ran, buffer_text(&output));
}

START_TEST(a_program_gives_its_output)
{
    static char script[] = "printf out; printf err >&2";
    run_to_end(_i, (struct task_plan){run_script, .context = script, .patience = LONG});
    ck_assert_str_eq(buffer_text(&heard.frames), "1:outerr ");
}
END_TEST

START_TEST(a_program_that_hangs_goes_with_its_children)
{
    static char script[] = "sleep 60 & echo $! >pid; wait";
    struct buffer text = {0};
    ck_assert(proc_adopt_orphans());
    run_to_end(_i, (struct task_plan){run_script, .context = script, .patience = 3 * PATIENCE});
    ck_assert_int_eq(heard.outcome, TASK_HUNG);
    ck_assert(file_read("pid", &text, 32));
    ck_assert_int_eq(kill((pid_t)strtol(buffer_text(&text), NULL, 10), 0), -1);
    buffer_free(&text);
}
END_TEST

static void open_fifo_twice(void *context)
{
    open_fifo(context);
    file_open("second", O_RDONLY);
}

static void open_other_end(void *name)
{
    ck_assert_int_ge(open(name, O_WRONLY | O_CLOEXEC), 0);
}

/* The first hang goes on for some more looks, which must not report it again. */
static void take_hang(void *context, const char *message)
{
    (void)context;
    static struct timer timer;
    static char first[] = "fifo", second[] = "second";
    put_format(&heard.frames, "%.*s ", (int)strcspn(message, ";"), message);
    if (strstr(message, second))
        open_other_end(second);
    else
        timer_start(&timer, 3 * (uint64_t)PATIENCE, open_other_end, first);
}

START_TEST(with_on_hang_the_task_goes_on_and_each_hang_is_told_once)
{
    ck_assert_int_eq(mkfifo("second", 0600), 0);
    run_to_end(false, (struct task_plan){open_fifo_twice, .on_hang = take_hang, .patience = PATIENCE});
    ck_assert_str_eq(buffer_text(&heard.frames), "still waiting for fifo still waiting for second ");
    ck_assert_int_eq(heard.outcome, TASK_DONE);
}
END_TEST

static void go_on(void *context)
{
    (void)context;
    ck_assert_int_eq(heard.ends, 0);
    put_text(&heard.frames, "unpaused ");
    task_pause(&task, false);
}

static void take_frame_and_pause(void *context, struct frame *frame)
{
    static struct timer timer;
    take_frame(context, frame);
    task_pause(&task, true);
    timer_start(&timer, 20, go_on, NULL);
}

START_TEST(a_pause_holds_frames_and_the_end_back)
{
    ck_assert(
        task_start(&task, &(struct task_plan){say_two_things, take_frame_and_pause, .on_end = take_end}));
    loop_run();
    ck_assert_str_eq(buffer_text(&heard.frames), "1:one unpaused 2:two unpaused ");
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("task");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 30);
    tcase_add_checked_fixture(tests, enter_directory, leave_directory);
    tcase_add_loop_test(tests, frames_come_before_the_end, 0, 4);
    tcase_add_loop_test(tests, a_call_that_hangs_is_named, 0, 2);
    tcase_add_loop_test(tests, the_outer_path_counts_again_after_an_inner_call, 0, 2);
    tcase_add_loop_test(tests, silence_is_a_hang_unless_the_task_may_idle, 0, 4);
    tcase_add_loop_test(tests, many_short_calls_are_no_hang, 0, 2);
    tcase_add_loop_test(tests, a_program_gives_its_output, 0, 2);
    tcase_add_loop_test(tests, a_program_that_hangs_goes_with_its_children, 0, 2);
    tcase_add_test(tests, with_on_hang_the_task_goes_on_and_each_hang_is_told_once);
    tcase_add_test(tests, a_pause_holds_frames_and_the_end_back);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
