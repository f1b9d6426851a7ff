#include "coordinator/explain.h"

#include <stdlib.h>
#include <string.h>

#include "base/signals.h"
#include "common/hostlist.h"
#include "common/rows.h"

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

static const char *cure_for_missing_file(const struct plan *plan)
{
    return plan->share           ? "--share-dir DIR:ro shows the nodes a directory that --share has left out"
           : plan->settings.ship ? "if --ship has left out a file, name it with --ship-also, or use --share"
                                 : "if that node lacks a file that this host has, try --share or --ship";
}

char *explain_exit(const struct records *records, uint32_t proc, const struct rank_exit *exit)
{
    struct buffer text = {0};
    records_put_rank(records, proc, &text);
    /* 127 is also the status of a loader that misses a library, and of a shell that misses a program. */
    bool not_found = exit->code == STATUS_NOT_FOUND && exit->kind != EXIT_ABORT;
    const char *hint = not_found && exit->kind == EXIT_UNSTARTED ? records->plan->not_found_hint : NULL;
    if (!hint && (not_found || exit->misses_file) && records->ranks[proc].node != HEAD)
        hint = cure_for_missing_file(records->plan);
    switch (exit->kind) {
    case EXIT_CODE:
        put_format(&text, " exited with status %d", exit->code);
        break;
    case EXIT_SIGNAL:
        put_format(&text, " was killed by SIG%s%s", exit->text,
                   exit->dumped_core ? " and left a core file" : "");
        break;
    case EXIT_UNFINISHED:
        put_text(&text, " exited without calling MPI_Finalize");
        break;
    case EXIT_UNSTARTED:
        put_format(&text, ": %s", exit->text);
        break;
    case EXIT_ABORT:
        put_format(&text, " called MPI_Abort with code %d", exit->code);
        break;
    }
    if (hint)
        put_format(&text, "; %s", hint);
    if (exit->shm_size) {
        put_text(&text, "; /dev/shm was probably full: it holds ");
        put_memory(&text, exit->shm_size);
        put_text(&text, " there, so enlarge it, as with Docker's --shm-size");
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

#define DROPS_LOGINS                                                                                         \
    "the server drops logins, and its log says why: it may admit fewer at once (MaxStartups), or block "     \
    "this "                                                                                                  \
    "host for up to 10 minutes after failed logins (PerSourcePenalties)"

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
    {"_exchange_identification", DROPS_LOGINS},
    {"Not allowed at this time", DROPS_LOGINS},
    {"Remote closed the connection", "see the server's log: it may not admit so many logins at once"},
    {"Connection closed by", DROPS_LOGINS},
    {"Connection reset by", DROPS_LOGINS},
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

static void put_ranks_on_hosts(const struct records *records, const uint32_t *procs, size_t count,
                               struct buffer *out)
{
    struct strings hosts = {0};
    for (size_t i = 0; i < count; i++)
        strings_add_once(&hosts, records->hosts[records->ranks[procs[i]].node].name);
    records_put_ranks(records, procs, count, out);
    put_text(out, " on ");
    hostlist_fold(&hosts, out);
    strings_free(&hosts);
}

/* Gathers the procs that are doing this, and marks their answers as told. */
static size_t gather(const struct records *records, const struct answers *answers, const char *doing,
                     bool *told, uint32_t *procs)
{
    size_t count = 0;
    for (size_t i = 0; i < answers->count; i++) {
        const struct answer *answer = &answers->items[i];
        if (!told[i] && answer->proc < records->rank_count && text_equal(cell(&answer->cells, 0), doing)) {
            told[i] = true;
            procs[count++] = answer->proc;
        }
    }
    return count;
}

char *explain_missing_ranks(const struct records *records, const struct answers *answers)
{
    enum { MOST_GROUPS = 4 };
    struct buffer text = {0};
    bool *told = mem_new(answers->count, sizeof *told);
    uint32_t *procs = mem_new(answers->count, sizeof *procs);
    size_t waiting = gather(records, answers, "", told, procs), left = answers->count - waiting;
    if (waiting) {
        put_ranks_on_hosts(records, procs, waiting, &text);
        put_format(&text, " %s waited 30 s in MPI_Finalize or another barrier for ",
                   waiting > 1 ? "have" : "has");
    } else {
        put_text(&text, "ranks have waited 30 s in MPI's start-up or another barrier for ");
    }
    for (size_t first = 0, groups = 0; first < answers->count && groups < MOST_GROUPS; first++) {
        const char *doing = cell(&answers->items[first].cells, 0);
        size_t count = gather(records, answers, doing, told, procs);
        if (!count)
            continue;
        put_text(&text, groups++ ? ", " : "");
        put_ranks_on_hosts(records, procs, count, &text);
        put_format(&text, " (%s)", doing);
        left -= count;
    }
    if (left)
        put_format(&text, " and %zu more", left);
    put_format(&text, "; see mpilite --stacks %s", records->attempt->job.id);
    free(procs);
    free(told);
    return buffer_take(&text);
}
