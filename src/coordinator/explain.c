#include "coordinator/explain.h"

#include <stdlib.h>
#include <string.h>

#include "base/signals.h"
#include "common/hostlist.h"
#include "common/rows.h"

#define SHARE_MORE "--share-dir DIR:ro shows the nodes a directory that --share has left out"

int exit_status(const struct rank_exit *exit)
{
    switch (exit->kind) {
    case EXIT_SIGNAL:
        return 128 + (signal_number(exit->text) ? signal_number(exit->text) : exit->code & 127);
    case EXIT_UNFINISHED:
        return 1;
    case EXIT_ABORT:
        return exit->code & 255 ? exit->code & 255 : 1;
    default:
        return exit->code & 255;
    }
}

char *explain_exit(const struct records *records, uint32_t proc, const struct rank_exit *exit)
{
    struct buffer text = {0};
    records_put_rank(records, proc, &text);
    const char *hint = exit->code == STATUS_NOT_FOUND ? records->plan->not_found_hint : NULL;
    /* 127 is also the status of a loader that misses a library, and of a shell that misses a program. */
    bool lacks_file =
        exit->code == STATUS_NOT_FOUND && records->ranks[proc].node != HEAD && !records->plan->settings.ship;
    bool shares = records->plan->share;
    if (lacks_file && !hint)
        hint = shares ? SHARE_MORE : "--ship sends a program and its libraries from this host";
    switch (exit->kind) {
    case EXIT_CODE:
        put_format(&text, " exited with status %d%s", exit->code,
                   !lacks_file ? ""
                   : shares    ? "; " SHARE_MORE
                               : "; if that node lacks a library, try --ship");
        break;
    case EXIT_SIGNAL:
        put_format(&text, " was killed by SIG%s%s", exit->text,
                   exit->dumped_core ? " and left a core file" : "");
        break;
    case EXIT_UNFINISHED:
        put_text(&text, " exited without calling MPI_Finalize");
        break;
    case EXIT_UNSTARTED:
        put_format(&text, ": %s%s%s", exit->text, hint ? "; " : "", hint ? hint : "");
        break;
    case EXIT_ABORT:
        put_format(&text, " called MPI_Abort with code %d", exit->code);
        break;
    }
    if (exit->memory_limit) {
        put_text(&text, "; it was probably out of memory: it peaked at ");
        put_memory(&text, exit->usage.peak);
        put_text(&text, exit->cgroup_limit ? ", and its cgroup is limited to " : ", and its node has ");
        put_memory(&text, exit->memory_limit);
    }
    return buffer_take(&text);
}

static const char *const own_cures[DETAIL_COUNT] = {
    [DETAIL_NO_SHELL] = "install it, or choose another with MPILITE_RSH",
    [DETAIL_NO_STDIN] =
        "the remote shell must pass its stdin on, so leave out ssh's -n, or give docker or kubectl exec -i",
    [DETAIL_NO_BINARY] = "put a build for that CPU there, or install mpilite on the host",
    [DETAIL_NO_ROOM] = "install mpilite there, or set TMPDIR for its logins",
    [DETAIL_BAD_COPY] = "install mpilite on the host",
    [DETAIL_KERNEL_ANSWERS] = "see whether it is frozen or swapping, or raise --node-timeout",
    [DETAIL_ONE_LANE] = "look for a firewall that drops open connections",
};

/* By what OpenSSH, dropbear, rsh or srun says. The first match counts. */
static const struct {
    const char *words, *cure;
} cures[] = {
    {"has changed", "if the host was reinstalled, remove its old key with 'ssh-keygen -R KEYED'"},
    {"Host key verification failed", "run 'ssh HOST' once by hand and accept its key"},
    {"not in the trusted hosts", "log in once by hand and accept the host's key"},
    {"validate host key", "log in once by hand and accept the host's key"},
    {"remove the bad entry", "if the host was reinstalled, remove its old key from known_hosts"},
    {"srun: ", "name only hosts of the allocation, or give -launcher ssh"},
    {"Permission denied", "set up a login that needs no password, as with 'ssh-copy-id HOST'"},
    {"No auth methods", "set up a login that needs no password"},
    {"resolv", "check the name's spelling, or add it to /etc/hosts"},
    {"not known", "check the name's spelling, or add it to /etc/hosts"},
    {"Connection refused", "start the ssh or rsh server there, or give its port with port="},
    {"No route to host", "check that the host is on and connected"},
    {"Network is unreachable", "check this host's network"},
    {"timed out", "check that the host is on, and that no firewall drops the login"},
    {"_exchange_identification", "the server drops logins: see its log, and MaxStartups in its sshd_config"},
    {"Remote closed the connection", "see the server's log: it may not admit so many logins at once"},
    {"Connection closed by", "see the server's log: it may not admit this user, or so many logins at once"},
};

static const char *cure_for(const struct loss *loss)
{
    if (loss->detail)
        return own_cures[loss->detail];
    for (size_t i = 0; i < COUNT(cures); i++)
        if (strstr(loss->words, cures[i].words))
            return cures[i].cure;
    return NULL;
}

static const char *usual_cure(const struct loss *loss)
{
    if (loss->cause != LOSS_LATE)
        return "see that a command such as 'ssh HOST true' runs without a question";
    if (loss->phase != PHASE_LOGIN)
        return "look for a file system that hangs there, or raise --start-timeout";
    return *loss->words ? "look for a prompt or a start-up file that waits, or raise --start-timeout"
                        : "the host may be off or behind a firewall, or its start-up files may hang; try "
                          "'ssh HOST true'";
}

static void put_replacing(struct buffer *out, const char *text, const char *old, const char *new)
{
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old))
        put_format(out, "%.*s%s", (int)(at - text), text, new);
    put_text(out, text);
}

/* In a cure, HOST stands for ssh's arguments, and KEYED for the host's name in known_hosts. */
static void put_cure(struct buffer *out, const char *cure, const struct host *host)
{
    bool keyed = strstr(cure, "KEYED");
    struct buffer words = {0};
    if (!keyed && host->port)
        put_format(&words, "-p %u ", host->port);
    if (!keyed && *host->user)
        put_format(&words, "%s@", host->user);
    if (keyed && host->port)
        put_format(&words, "[%s]:%u", host->name, host->port);
    else
        put_text(&words, host->name);
    put_replacing(out, cure, keyed ? "KEYED" : "HOST", buffer_text(&words));
    buffer_free(&words);
}

char *explain_launch(const struct records *records, uint32_t node, const struct loss *loss, char **cause)
{
    struct buffer text = {0}, key = {0};
    bool login = loss->phase == PHASE_LOGIN;
    if (loss->cause == LOSS_LATE)
        put_format(&text, "still %s after %g s", login ? "logging in" : "starting the agent",
                   records->plan->settings.start_timeout / 1000.0);
    else
        put_text(&text, login ? "cannot log in" : "cannot start the agent");
    /* Words that we do not know are the same cause if they differ only in the host's name. */
    const char *cure = cure_for(loss), *name = records->hosts[node].name;
    put_format(&key, "%s %s", buffer_text(&text), cure ? cure : "");
    put_replacing(&key, cure ? "" : loss->words, name, "*");
    *cause = buffer_take(&key);
    size_t size = strlen(loss->words);
    put_format(&text, "%s%.*s; ", size ? ": " : "", (int)(size - (size && loss->words[size - 1] == '.')),
               loss->words);
    put_cure(&text, cure ? cure : usual_cure(loss), &records->hosts[node]);
    return buffer_take(&text);
}

static int compare_numbers(const void *a, const void *b)
{
    return (int)(*(const uint32_t *)a - *(const uint32_t *)b);
}

/* "n[2-3] (ranks 2-5)". Spawned ranks that had finished are left out. */
static void put_nodes(const struct records *records, const uint32_t *nodes, size_t count, struct buffer *out)
{
    struct strings names = {0};
    uint32_t *sorted = mem_copy(nodes, count * sizeof *nodes), *procs = NULL;
    size_t proc_count = 0;
    qsort(sorted, count, sizeof *sorted, compare_numbers);
    for (size_t i = 0; i < count; i++) {
        const struct node_record *node = &records->nodes[sorted[i]];
        strings_add(&names, records->hosts[sorted[i]].name);
        for (uint32_t p = 0; p < node->proc_count; p++) {
            const struct rank_record *rank = &records->ranks[node->procs[p]];
            if (!rank->ended || rank->failed || !rank->world)
                *APPEND(procs, proc_count) = node->procs[p];
        }
    }
    hostlist_fold(&names, out);
    if (proc_count) {
        qsort(procs, proc_count, sizeof *procs, compare_numbers);
        put_text(out, " (");
        records_put_ranks(records, procs, proc_count, out);
        put_text(out, ")");
    }
    free(procs);
    free(sorted);
    strings_free(&names);
}

static const char *cure_for_loss(const struct loss *loss)
{
    if (loss->cause != LOSS_SILENT)
        return "see its system log for a reboot, a kill or a lack of memory";
    return loss->detail ? own_cures[loss->detail] : "check its power and network, or raise --node-timeout";
}

char *explain_loss(const struct records *records, const struct lost_nodes *lost)
{
    const struct loss *loss = &lost->loss;
    struct buffer text = {0};
    double silence = loss->silence / 1000.0;
    put_text(&text, "lost ");
    put_nodes(records, lost->nodes, lost->count, &text);
    if (loss->cause == LOSS_SILENT)
        put_format(&text, ": silent for %.1f s%s", silence, loss->words);
    else if (loss->cause == LOSS_CLOSED)
        put_format(&text, ": its link closed after %.1f s of silence: %s", silence, loss->words);
    else
        put_format(&text, ": %s", loss->words);
    if (lost->behind_count) {
        put_text(&text, "; it was the way to ");
        put_nodes(records, lost->behind, lost->behind_count, &text);
    }
    put_format(&text, "; %s", cure_for_loss(loss));
    return buffer_take(&text);
}

char *explain_missing_ranks(const struct records *records, const struct answers *answers)
{
    enum { MOST_GROUPS = 4 };
    struct buffer text = {0};
    bool *told = mem_new(answers->count, sizeof *told);
    uint32_t *procs = mem_new(answers->count, sizeof *procs);
    size_t left = answers->count;
    put_text(&text, "ranks have waited 30 s in MPI's start-up or another barrier for ");
    for (size_t first = 0, groups = 0; first < answers->count && groups < MOST_GROUPS; first++) {
        const char *doing = cell(&answers->items[first].cells, 0);
        struct strings hosts = {0};
        size_t count = 0;
        for (size_t i = first; i < answers->count && (count || !told[first]); i++) {
            const struct answer *answer = &answers->items[i];
            if (answer->proc >= records->rank_count || !text_equal(cell(&answer->cells, 0), doing))
                continue;
            told[i] = true;
            procs[count++] = answer->proc;
            if (!strings_have(&hosts, records->hosts[answer->node].name))
                strings_add(&hosts, records->hosts[answer->node].name);
        }
        if (!count)
            continue;
        put_text(&text, groups++ ? ", " : "");
        records_put_ranks(records, procs, count, &text);
        put_text(&text, " on ");
        hostlist_fold(&hosts, &text);
        put_format(&text, " (%s)", doing);
        strings_free(&hosts);
        left -= count;
    }
    if (left)
        put_format(&text, " and %zu more", left);
    put_format(&text, "; see mpilite --stacks %s", records->attempt->job.id);
    free(procs);
    free(told);
    return buffer_take(&text);
}
