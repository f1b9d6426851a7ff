#include "common/orphans.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/loop.h"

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

bool orphans_is_nested(const struct process *process, pid_t session)
{
    return process->session != session &&
           (text_equal(process->name, "mpilite-agent") || text_equal(process->name, "mpilite-keeper") ||
            text_equal(process->name, "mpilite-helper"));
}

size_t orphans_kill(const char *job, pid_t session)
{
    static uint64_t began;
    static bool sweeping;
    if (!sweeping)
        began = loop_now();
    bool patient = loop_now() - began < NESTED_TIMEOUT;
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
            proc_signal(process, patient && orphans_is_nested(process, session) ? SIGCONT : SIGKILL);
        /* A killed keeper may stay in a call on a dead file server, and then reaps nothing. */
        bool stuck =
            !patient && (process->pid == session || (process->parent == session && process->state == 'Z'));
        count += (to_kill[i] || mark == MARK_UNSEEN) && !stuck;
    }
    free(to_kill);
    free(spared);
    free(all.items);
    sweeping = count > 0;
    return count;
}

bool orphans_still_dying(void)
{
    enum { MOST_HELD = 200, IN_ALL = 4000 };
    static uint64_t began, last_unheld;
    static bool waiting;
    if (!waiting)
        began = last_unheld = loop_now();
    bool has_children = waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) == 0;
    struct processes all = has_children ? proc_descendants(getpid()) : (struct processes){0};
    waiting = false;
    for (size_t i = 0; i < all.count; i++) {
        if (all.items[i].state == 'Z' || !proc_is_dying(all.items[i].pid))
            continue;
        waiting = true;
        if (proc_needs_only_time(all.items[i].pid))
            last_unheld = loop_now();
    }
    free(all.items);
    return waiting && loop_now() - last_unheld < MOST_HELD && loop_now() - began < IN_ALL;
}
