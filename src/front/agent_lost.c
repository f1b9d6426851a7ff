#include "front/agent_lost.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/orphans.h"
#include "common/scratch.h"

enum { STEP = 10, LAST_TRY = 1000 };

static struct {
    const struct job *job;
    pid_t session;
    const struct stream *link;
    void (*done)(void);
    uint64_t keeper_deadline, shell_deadline;
    uint32_t subtrees, clean_subtrees;
    uint64_t longest_wait; /* by then a subtree whose shell is gone has ended */
    struct timer timer;
} lost;

/*
 * A remote shell exits when its node is clean. Each leads a process group; what it leaves in that group,
 * such as the jump connection of a ControlPersist master, is not the job's.
 */
static bool shells_remain(bool overdue)
{
    struct processes all = proc_descendants(getpid());
    bool remain = false;
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        if (process->session != lost.session || process->group != process->pid)
            continue;
        remain = true;
        if (overdue)
            kill(-process->pid, SIGKILL);
    }
    free(all.items);
    return remain;
}

static void removed(const struct strings *problems)
{
    (void)problems;
    lost.done();
}

static void step(void *context)
{
    uint64_t now = loop_now();
    bool shells = shells_remain(now > lost.shell_deadline),
         keeper = !lost.link->ended && now <= lost.keeper_deadline;
    bool unsure = lost.clean_subtrees < lost.subtrees;
    bool orphans = !keeper && !shells && orphans_kill(lost.job->id, -1);
    if ((unsure && now < lost.longest_wait) ||
        ((shells || keeper || orphans) && now < lost.shell_deadline + LAST_TRY)) {
        timer_start(&lost.timer, STEP, step, context);
        return;
    }
    scratch_remove(lost.job, HEAD, removed);
}

void agent_lost_prepare(const struct job *job, pid_t agent)
{
    lost.job = job;
    lost.session = agent;
    lost.subtrees = lost.clean_subtrees = 0;
}

void agent_lost_expect(uint32_t subtrees)
{
    lost.subtrees = subtrees;
}

static void start_wait(void)
{
    lost.longest_wait = loop_now() + job_time_to_end_if_frozen(lost.job, MAX_HOSTS);
}

pid_t agent_lost_reap(int *status)
{
    siginfo_t child = {0};
    if (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) < 0 || !child.si_pid)
        return 0;
    pid_t pid = child.si_pid;
    bool shell = pid != lost.session && getsid(pid) == lost.session && getpgid(pid) == pid;
    /* An agent exits with one of these once its subtree is clean, and the remote shell passes that on. */
    bool clean = child.si_code == CLD_EXITED && (child.si_status == 0 || child.si_status == STATUS_LOST);
    lost.clean_subtrees += shell && clean;
    if (shell && !clean && loop_now() <= lost.shell_deadline)
        start_wait();
    return waitpid(pid, status, WNOHANG);
}

void agent_lost_start(const struct stream *link, void (*done)(void))
{
    lost.link = link;
    lost.done = done;
    lost.keeper_deadline = loop_now() + lost.job->settings.grace + KILL_TIMEOUT;
    /* A shell that stays may be frozen, so that only silence tells its node to end. */
    lost.shell_deadline =
        GREATER(loop_now() + job_time_to_end_in_silence(lost.job, MAX_HOSTS), lost.keeper_deadline);
    start_wait();
    /* Not at once: the shells that have died with the agent are yet to be reaped. */
    timer_start(&lost.timer, 0, step, NULL);
}
