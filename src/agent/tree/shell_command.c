#include "agent/tree/shell_command.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/elf.h"
#include "base/file.h"
#include "common/job_sockets.h"

/* One word means the same to every login shell, and to programs that use none, such as nsenter. */
#define REMOTE_COMMAND "/bin/sh"

static struct {
    const char *directory;
    uint32_t seconds;
} warm;

void shell_command_keep_warm(const char *directory, uint32_t seconds)
{
    warm.directory = directory;
    warm.seconds = seconds;
}

static bool cancels_remote_command;

void shell_command_cancel_remote_command(void)
{
    cancels_remote_command = true;
}

static const struct kind {
    const char *name; /* the start of the program's base name, links resolved */
    const char *flags;
    const char *before_host;
    bool logs_in, shares;
} kinds[] = {
    /* These come after the user's flags, and of ssh's -o the first wins. A forward of ssh_config's can be had
       only once. */
    {"ssh", "-T -oForwardX11=no -oExitOnForwardFailure=no -o BatchMode=yes", "--", true, true},
    {"dbclient", "-T", "", true, false},
    {"dropbear", "-T", "", true, false},
    /* Without --unbuffered, Slurm holds output back until a newline. */
    {"srun",
     "--nodes=1 --ntasks=1 --ntasks-per-node=1 --overlap --whole --unbuffered --mpi=none --cpu-bind=none "
     "--quiet",
     "--nodelist", false, false},
    {"", "", "", true, false},
};

static uint8_t kind_of(const char *path)
{
    char *real = file_realpath(path);
    const char *name = text_base_name(real ? real : path);
    const struct kind *kind = kinds;
    /* A wrapper such as ssh-site may take no flags at all. */
    while (*kind->name && !(kind->shares ? text_equal : text_starts)(name, kind->name))
        kind++;
    free(real);
    return (uint8_t)(kind - kinds);
}

void shell_program_seek(struct shell_program *program)
{
    const char *search = getenv("PATH");
    program->path = file_find_program(program->name, search ? search : "/usr/bin:/bin");
    if (!program->path)
        return;
    program->kind = kind_of(program->path);
    if (!warm.directory)
        return;
    struct elf elf;
    program->is_script = !elf_read_path(program->path, &elf);
    if (!program->is_script)
        elf_free(&elf);
}

static void share_connection(struct shell_command *shell, const struct job *job, const struct host *host)
{
    char *flags = strings_join(&job->settings.shell, " "),
         *who = text_format("%s %s %u", flags, host->user, host->port);
    shell->shared = text_format("%s/" WARM_PREFIX "%08x%08x", warm.directory,
                                text_hash(host->name, strlen(host->name)), text_hash(who, strlen(who)));
    strings_add(&shell->argv, "-oControlMaster=auto");
    strings_add_format(&shell->argv, "-oControlPath=%s", shell->shared);
    strings_add_format(&shell->argv, "-oControlPersist=%u", warm.seconds);
    /* So that a master whose node is gone ends too, but well after the job would. */
    strings_add_format(&shell->argv, "-oServerAliveInterval=%u",
                       GREATER(job->settings.node_timeout / 1000, 15));
    free(who);
    free(flags);
}

/* Returns whether the user's words say where the host goes. */
static bool add_users_words(struct strings *argv, const struct strings *words, const char *host)
{
    bool placed = false;
    for (uint32_t i = 0; i < words->count; i++) {
        const char *word = words->items[i];
        /* In an option's value, as in ssh's -o ControlPath=%h, it is the program's own. */
        bool ours = !strchr(word, '=') || text_starts(word, "--");
        struct buffer expanded = {0};
        for (const char *at; ours && (at = strstr(word, "%h")); word = at + 2, placed = true)
            put_format(&expanded, "%.*s%s", (int)(at - word), word, host);
        put_text(&expanded, word);
        strings_take(argv, buffer_take(&expanded));
    }
    return placed;
}

static bool is_remote(const struct job *job)
{
    return job->settings.shell_kind != SHELL_FORK && job->settings.shell.count;
}

char *shell_program_name(const struct job *job, const struct host *host)
{
    struct strings argv = {0};
    if (is_remote(job))
        add_users_words(&argv, &job->settings.shell, host->name);
    char *name = text_copy(argv.count ? argv.items[0] : REMOTE_COMMAND);
    strings_free(&argv);
    return name;
}

struct shell_command shell_command_for(const struct job *job, const struct host *host,
                                       const struct shell_program *program)
{
    struct shell_command shell = {0};
    if (is_remote(job) && !add_users_words(&shell.argv, &job->settings.shell, host->name)) {
        const struct kind *kind = &kinds[program->kind];
        strings_split(&shell.argv, kind->flags, " ");
        if (kind->shares && cancels_remote_command)
            strings_add(&shell.argv, "-oRemoteCommand=none");
        if (kind->shares && warm.directory)
            share_connection(&shell, job, host);
        /* Slurm refuses --gres=gpu:N if any node of the allocation has fewer. */
        if (!kind->logs_in && host->step_gpus)
            strings_add_format(&shell.argv, "--gpus=%u", host->step_gpus);
        if (kind->logs_in && *host->user) {
            strings_add(&shell.argv, "-l");
            strings_add(&shell.argv, host->user);
        }
        if (kind->logs_in && host->port) {
            strings_add(&shell.argv, "-p");
            strings_add_format(&shell.argv, "%u", host->port);
        }
        strings_split(&shell.argv, kind->before_host, " ");
        strings_add(&shell.argv, host->name);
    }
    strings_add(&shell.argv, REMOTE_COMMAND);
    return shell;
}

/*
 * srun takes a variable for nearly each of its options, and those in an allocation describe the user's tasks.
 * An agent needs the node's whole share, so srun gets only the variables that find the allocation. The ranks
 * are sent the rest.
 */
char **shell_command_environment(const struct shell_program *program)
{
    static const char *const needed[] = {"SLURM_JOB",   "SLURM_CONF",   "SLURM_CLUSTER", "SLURM_WORKING_",
                                         "SLURM_HET",   "SLURM_NODE",   "SLURM_NNODES",  "SLURM_JWT",
                                         "SLURM_SACK_", "SLURM_SUBMIT_"};
    static struct strings kept;
    if (kinds[program->kind].logs_in)
        return environ;
    for (char **entry = kept.count ? NULL : environ; entry && *entry; entry++) {
        bool keep = !text_starts(*entry, "SLURM_") && !text_starts(*entry, "SRUN_");
        for (size_t i = 0; i < COUNT(needed); i++)
            keep |= text_starts(*entry, needed[i]);
        if (keep)
            strings_add(&kept, *entry);
    }
    return kept.count ? kept.items : environ;
}

void shell_command_free(struct shell_command *shell)
{
    strings_free(&shell->argv);
    free(shell->shared);
    *shell = (struct shell_command){0};
}
