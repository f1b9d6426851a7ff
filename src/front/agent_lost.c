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
} rescue;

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
        if (process->session != rescue.session || process->group != process->pid)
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
    bool overdue = loop_now() > rescue.deadline;
    bool busy =
        shells_remain(overdue) || (!rescue.link->ended && !overdue) || strays_kill(rescue.job->id, -1);
    if (busy && loop_now() < rescue.deadline + LAST_TRY) {
        timer_start(&rescue.timer, STEP, step, context);
        return;
    }
    scratch_remove(rescue.job, HEAD);
    rescue.done();
}

void rescue_start(const struct job *job, pid_t agent, const struct stream *link, void (*done)(void))
{
    rescue.job = job;
    rescue.session = agent;
    rescue.link = link;
    rescue.done = done;
    rescue.deadline = loop_now() + job->settings.grace + KILL_PATIENCE;
    step(NULL);
}
