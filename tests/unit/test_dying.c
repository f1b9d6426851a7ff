/* Processes that are killed, and slow to go. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/loop.h"
#include "common/orphans.h"
#include "tests/unit/suite.h"

/* Its exit sleeps in state D while the kernel frees its AIO context, as it does for a lock on a busy machine.
 */
static pid_t start_stopped_child(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        unsigned long context = 0;
        if (syscall(SYS_io_setup, 1, &context) == 0)
            raise(SIGSTOP);
        _exit(1);
    }
    int status;
    ck_assert(waitpid(pid, &status, WUNTRACED) == pid && WIFSTOPPED(status));
    return pid;
}

static char state_of(pid_t pid)
{
    struct process process;
    ck_assert(proc_read(pid, &process));
    return process.state;
}

/* A busy machine may let a whole exit pass between two looks, so it watches children until it has seen one.
 */
START_TEST(one_that_sleeps_while_it_frees_its_memory_needs_only_time)
{
    bool seen = false;
    for (int child = 0; child < 100 && !seen; child++) {
        pid_t pid = start_stopped_child();
        ck_assert(!proc_needs_only_time(pid));
        kill(pid, SIGKILL);
        for (int in_a_row = 0; state_of(pid) != 'Z'; seen |= in_a_row == 10)
            in_a_row = state_of(pid) == 'D' && proc_needs_only_time(pid) ? in_a_row + 1 : 0;
        ck_assert(!proc_needs_only_time(pid));
        ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
    }
    ck_assert(seen);
}
END_TEST

static void await_the_dying(void *context)
{
    static struct timer timer;
    if (orphans_still_dying())
        timer_start(&timer, 1, await_the_dying, context);
    else
        loop_stop();
}

START_TEST(the_dying_are_waited_for_and_the_living_are_not)
{
    static struct timer timer;
    pid_t pid = start_stopped_child();
    ck_assert(!orphans_still_dying());
    kill(pid, SIGKILL);
    timer_start(&timer, 0, await_the_dying, NULL);
    loop_run();
    ck_assert_int_eq(waitpid(pid, NULL, WNOHANG), pid);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("dying");
    TCase *tests = tcase_create("all");
    tcase_set_timeout(tests, 30);
    tcase_add_test(tests, one_that_sleeps_while_it_frees_its_memory_needs_only_time);
    tcase_add_test(tests, the_dying_are_waited_for_and_the_living_are_not);
    suite_add_tcase(suite, tests);
    return run_suite(suite);
}
