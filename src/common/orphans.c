#include "common/orphans.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum mark { MARK_NONE, MARK_OURS, MARK_UNSEEN };

/* One that is dying, or in the middle of exec, shows no environment. */
static enum mark mark_of(const struct process *process, const char *job)
{
    struct buffer variables = {0};
    char *ours = text_format("MPILITE_JOB=%s", job);
    bool moving = strchr(process->parent == getpid() ? "RDZ" : "RD", process->state);
    proc_file(process->pid, "environ", &variables);
    enum mark mark = moving ? MARK_UNSEEN : MARK_NONE;
    if (variables.size)
        mark = memmem(variables.data, variables.size, ours, strlen(ours) + 1) ? MARK_OURS : MARK_NONE;
    buffer_free(&variables);
    free(ours);
    return mark;
}

size_t orphans_kill(const char *job, pid_t session)
{
    struct processes all = proc_descendants(getpid());
    bool *to_kill = mem_new(all.count, sizeof *to_kill), *spared = mem_new(all.count, sizeof *spared);
    size_t count = 0;
    for (size_t i = 0; i < all.count; i++) {
        const struct process *process = &all.items[i];
        /* Remote shells are in our session. Under one that stays on this machine run another node's ranks. */
        spared[i] = process->session == getsid(0);
        for (size_t above = 0; above < i && !spared[i]; above++)
            spared[i] = spared[above] && all.items[above].pid == process->parent;
        if (spared[i])
            continue;
        enum mark mark = !job || process->session == session ? MARK_OURS : mark_of(process, job);
        to_kill[i] = mark == MARK_OURS;
        /* A child that has cleared its environment still belongs to its parent. */
        for (size_t above = 0; above < i && !to_kill[i]; above++)
            to_kill[i] = to_kill[above] && all.items[above].pid == process->parent;
        if (to_kill[i])
            proc_signal(process, SIGKILL);
        count += to_kill[i] || mark == MARK_UNSEEN;
    }
    free(to_kill);
    free(spared);
    free(all.items);
    return count;
}
