#include "agent/strays.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

bool stray_of(const struct process *process, const char *job)
{
    char *id = proc_variable(process->pid, "MPILITE_JOB");
    bool marked = text_equal(id, job);
    free(id);
    return marked;
}

size_t strays_kill(const char *job, pid_t session)
{
    struct processes all = proc_descendants(getpid());
    bool *doomed = mem_new(all.count, sizeof *doomed);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        doomed[i] = !job || process->session == session || stray_of(process, job);
        /* A child that has cleared its environment still belongs to its parent. */
        for (size_t above = 0; above < i && !doomed[i]; above++)
            doomed[i] = doomed[above] && all.items[above].pid == process->parent;
        if (doomed[i])
            proc_signal(process, SIGKILL);
        /* One that is dying, or in the middle of exec, shows no environment: look again. */
        count += doomed[i] || process->state == 'R' || process->state == 'Z';
    }
    free(doomed);
    free(all.items);
    return count;
}
