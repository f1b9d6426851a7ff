#include "agent/strays.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static bool is_marked(const struct process *process, const char *job)
{
    char *id = proc_variable(process->pid, "MPILITE_JOB");
    bool marked = text_equal(id, job);
    free(id);
    return marked;
}

/* One that is dying, or in the middle of exec, shows no environment. */
static bool is_undecided(const struct process *process)
{
    if (process->state == 'Z')
        return process->parent == getpid();
    struct buffer variables = {0};
    bool blank = (process->state == 'R' || process->state == 'D') &&
                 (!proc_file(process->pid, "environ", &variables) || !variables.size);
    buffer_free(&variables);
    return blank;
}

size_t strays_kill(const char *job, pid_t session)
{
    struct processes all = proc_descendants(getpid());
    bool *doomed = mem_new(all.count, sizeof *doomed);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        bool undecided = job && is_undecided(process);
        doomed[i] = !job || process->session == session || is_marked(process, job);
        /* A child that has cleared its environment still belongs to its parent. */
        for (size_t above = 0; above < i && !doomed[i]; above++)
            doomed[i] = doomed[above] && all.items[above].pid == process->parent;
        if (doomed[i])
            proc_signal(process, SIGKILL);
        count += doomed[i] || undecided;
    }
    free(doomed);
    free(all.items);
    return count;
}
