#include "keeper/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/libraries.h"
#include "base/spawn.h"
#include "common/environ.h"
#include "common/fingerprint.h"
#include "files/node.h"

static struct {
    struct rlimit limits[LIMIT_COUNT];
    mode_t umask;
    pid_t agent;
    int pmi_fd;   /* a low number that is sure to be free in every rank */
    bool by_port; /* -pmi-port: a rank that saw PMI_FD would use that */
    bool ship;
    struct app app;
    struct environment env;
    char *path;
    struct shipped shipped;
    char *error; /* why ranks of this app cannot start */
    int status;
} program;

void exec_prepare(const struct job *job)
{
    program.umask = job->umask;
    for (int i = 0; i < LIMIT_COUNT; i++) {
        getrlimit(job_limits[i], &program.limits[i]);
        /* A node's administrator raises these two for its network, so the head's must not lower them. */
        bool only_up = job_limits[i] == RLIMIT_MEMLOCK || job_limits[i] == RLIMIT_NOFILE;
        uint64_t wanted = only_up ? GREATER(job->limits[i], program.limits[i].rlim_cur) : job->limits[i];
        program.limits[i].rlim_cur = LESSER(wanted, program.limits[i].rlim_max);
    }
    file_raise_limit();
    program.by_port = job->settings.pmi_port;
    program.ship = job->settings.ship;
    program.agent = getppid();
    program.pmi_fd = fcntl(0, F_DUPFD_CLOEXEC, 3);
}

static void refuse(int status, char *error)
{
    free(program.error);
    program.status = status;
    program.error = error;
}

static void refuse_to_run(int error)
{
    bool lack = error == EAGAIN || error == ENOMEM || error == EMFILE || error == ENFILE;
    const char *hint = program.path && error == ENOENT ? " (its interpreter or loader is missing)"
                       : error == ENOEXEC && program.shipped.starter ? " (it does not fit this node's CPU)"
                       : error == EAGAIN                             ? " (too many processes: see ulimit -u)"
                                                                     : "";
    refuse(lack              ? STATUS_LOST
           : error == ENOENT ? STATUS_NOT_FOUND
                             : STATUS_CANNOT_RUN,
           text_format("cannot run %s: %s%s", program.app.argv.items[0], strerror(error), hint));
}

void exec_choose(struct app app, struct environment env)
{
    app_free(&program.app);
    environment_free(&program.env);
    free(program.path);
    refuse(0, NULL);
    program.app = app;
    program.env = env;
    shipped_free(&program.shipped);
    if (program.ship)
        program.shipped = shipped_begin(&program.app, &program.env);
    if (file_chdir(app.directory) < 0)
        refuse(STATUS_LOST, text_format("cannot enter %s: %s", app.directory, strerror(errno)));
    char *here = getcwd(NULL, 0);
    environment_set(&program.env, ORIGIN_FORCED, "PWD=%s", here ? here : app.directory);
    if (program.by_port)
        environment_unset(&program.env, "PMI_FD");
    else
        environment_set(&program.env, ORIGIN_FORCED, "PMI_FD=%d", program.pmi_fd);
    if (!(program.path = shipped_find_program(&program.shipped, &app, &program.env)))
        program.path = launch_find_program(&app, &program.env.entries);
    if (!program.path && !program.error)
        refuse_to_run(errno);
    char *problem =
        program.error ? NULL : shipped_choose_starter(&program.shipped, &app, &program.env, program.path);
    if (problem)
        refuse(STATUS_CANNOT_RUN, problem);
    free(here);
}

char *exec_compare_with_head(void)
{
    const struct app *app = &program.app;
    if (program.error || !*app->fingerprint)
        return NULL;
    char *own = fingerprint_of(text_equal(app->compared, app->argv.items[0]) ? program.path : app->compared);
    bool differs = fingerprints_differ(own, app->fingerprint);
    free(own);
    return differs ? text_format("%s is not the same file as on the head; --share or --ship runs the head's",
                                 app->compared)
                   : NULL;
}

/* These lead to no MPI library. Leaving them out spares most other programs any search. */
static bool may_lead_to_mpi(const char *name)
{
    static const char *const system[] = {"ld-",    "libc.",     "libm.",       "libdl.",
                                         "librt.", "libgcc_s.", "libpthread.", "libstdc++."};
    for (size_t i = 0; i < COUNT(system); i++)
        if (text_starts(name, system[i]))
            return false;
    return true;
}

const struct app *exec_app(void)
{
    return program.error ? NULL : &program.app;
}

struct environment *exec_environment(void)
{
    return &program.env;
}

const char *exec_path(void)
{
    return program.path;
}

static const char *own_library_path(void)
{
    return strings_value(&program.env.entries, "LD_LIBRARY_PATH");
}

const char *exec_library_path(void)
{
    return program.ship ? program.shipped.library_path : own_library_path();
}

struct libraries exec_libraries(const char *path)
{
    char *shipped = shipped_elf_file(&program.shipped, path);
    struct libraries libraries =
        libraries_find(shipped ? shipped : path,
                       &(struct library_search){shipped ? program.shipped.library_path : own_library_path(),
                                                strings_value(&program.env.entries, "LD_PRELOAD"),
                                                LOADER_CACHE, may_lead_to_mpi, NULL});
    free(shipped);
    return libraries;
}

struct child_setup {
    const struct launch *launch;
    const int *lifeline;
};

static void prepare_rank(const void *context)
{
    const struct child_setup *setup = context;
    /* The keeper holds both ends. Armed here, before the exec, it leaves no gap. */
    lifeline_arm(setup->lifeline);
    umask(program.umask);
    dup2(setup->launch->fds[FD_PMI], program.pmi_fd);
    if (setup->launch->terminal)
        ioctl(0, TIOCSCTTY, 0);
    if (setup->launch->bound)
        cpuset_set_own(&setup->launch->cpus);
    for (int i = 0; i < LIMIT_COUNT; i++)
        setrlimit(job_limits[i], &program.limits[i]);
    /* Yama would otherwise keep out the agent's gdb, for --stacks. */
    prctl(PR_SET_PTRACER, program.agent, 0, 0, 0);
}

/* As for a shell, that is a file with no NUL byte in its first line. */
static bool is_script(const char *path)
{
    char start[80] = "";
    int fd = file_open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, start, sizeof start - 1);
    file_close(&fd);
    errno = ENOEXEC;
    return size >= 0 && (strchr(start, '\n') || strlen(start) == (size_t)size) &&
           !text_starts(start, "\177ELF");
}

/* A script without #! is for /bin/sh. */
static pid_t spawn_program(struct spawn how)
{
    pid_t pid = spawn(&how);
    if (pid >= 0 || errno != ENOEXEC || !is_script(how.path))
        return pid;
    struct strings argv = {0};
    strings_add(&argv, "/bin/sh");
    strings_add(&argv, how.path);
    for (char *const *word = how.argv + 1; *word; word++)
        strings_add(&argv, *word);
    how.path = argv.items[0];
    how.argv = argv.items;
    pid = spawn(&how);
    strings_free(&argv);
    return pid;
}

static pid_t start(const struct launch *launch, int lifeline[2])
{
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return -1;
    struct buffer list = {0};
    char **env = environment_join(&program.env, &launch->env, &list);
    WAITING_FOR(program.path);
    pid_t pid = spawn_program((struct spawn){
        .path = program.shipped.starter ? program.shipped.starter : program.path,
        .argv = program.shipped.starter ? program.shipped.argv.items : program.app.argv.items,
        .env = env,
        .stdio = {launch->fds[FD_STDIN], launch->fds[FD_STDOUT], launch->fds[FD_STDERR]},
        .group = launch->terminal ? GROUP_SESSION : GROUP_OWN,
        .prepare = prepare_rank,
        .context = &(struct child_setup){launch, lifeline},
    });
    int error = errno;
    free(env);
    buffer_free(&list);
    errno = error;
    return pid;
}

pid_t exec_rank(const struct launch *launch, int lifeline[2], struct rank_exit *failure)
{
    lifeline[0] = lifeline[1] = -1;
    pid_t pid = program.error ? -1 : start(launch, lifeline);
    if (pid < 0) {
        if (!program.error)
            refuse_to_run(errno);
        lifeline_release(lifeline);
        *failure = (struct rank_exit){EXIT_UNSTARTED, program.status, .text = program.error};
    }
    return pid;
}
