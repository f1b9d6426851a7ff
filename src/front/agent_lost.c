#include "front/agent_lost.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/orphans.h"
#include "common/scratch.h"

enum { STEP = 10, LAST_TRY = 1000 };

static struct {
    const struct job *job;
    pid_t session;
    const struct stream *link;
    void (*done)(void);
    uint64_t deadline;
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

static void step(void *context)
{
    bool overdue = loop_now() > lost.deadline;
    bool busy = shells_remain(overdue) || (!lost.link->ended && !overdue) || orphans_kill(lost.job->id, -1);
    if (busy && loop_now() < lost.deadline + LAST_TRY) {
        timer_start(&lost.timer, STEP, step, context);
        return;
    }
    scratch_remove(lost.job, HEAD);
    lost.done();
}

void agent_lost_start(const struct job *job, pid_t agent, const struct stream *link, void (*done)(void))
{
    lost.job = job;
    lost.session = agent;
    lost.link = link;
    lost.done = done;
    lost.deadline = loop_now() + job->settings.grace + KILL_TIMEOUT;
    step(NULL);
}
