#include "agent/tree/shell_start.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/core/self.h"
#include "agent/tree/ssh_master.h"
#include "base/file.h"
#include "base/spawn.h"
#include "common/task.h"

enum { TRUSTED_FOR = 1000, STARTS_IN_ONE_TURN = 32, MOST_INHERITED = 256 };

/* The tags of the seeker's frames. */
enum {
    SEEKER_FOUND,  /* the program's path, u8 kind, u8 whether it is a script */
    SEEKER_FAILED, /* u32 errno */
};

static struct {
    struct shell_start *first, *last;
    struct timer turn;
    struct shell_program program; /* what the last helper found */
    uint64_t trusted_until;
    struct task seeking;
    struct shell_start *seeker; /* whose helper is at work */
    int stdio[2], errors[2];    /* of the shell that is being started: our end, and its own */
} shells;

/* Nobody would end the shell of a dead inner agent, if its host is off. On the head, the front does. */
static void tie_to_agent(const void *context)
{
    const struct agent *self = context;
    bool tied = self->node != HEAD && self->job->settings.shell_kind == SHELL_COMMAND;
    prctl(PR_SET_PDEATHSIG, tied ? SIGTERM : 0, 0, 0, 0);
}

static struct spawn spawn_of(const struct shell_command *command)
{
    return (struct spawn){.path = shells.program.path,
                          .argv = command->argv.items,
                          .env = shell_command_environment(&shells.program),
                          .stdio = {shells.stdio[1], shells.stdio[1], shells.errors[1]},
                          .prepare = tie_to_agent,
                          .context = agent_self()};
}

static bool may_stand_in(const struct shell_command *command)
{
    return command->shared && !shells.program.is_script && ssh_master_listens(command->shared);
}

/* In a helper, which stands in for ssh on a connection that --keep-warm has left. It does not return. */
static void stand_in(void *context)
{
    const struct shell_command *command = context;
    struct spawn shell = spawn_of(command);
    close(task_socket());
    setpgid(0, 0);
    tie_to_agent(shell.context);
    ssh_master_run(command->shared, command->argv.items[command->argv.count - 1], shell.stdio);
    spawn_become(&shell);
    _exit(127);
}

static void seek_and_become(void *context)
{
    const struct shell_start *start = context;
    struct buffer answer = {0};
    setpgid(0, 0);
    shell_program_seek(&shells.program);
    int error = errno;
    put_string(&answer, shells.program.path);
    put_u8(&answer, shells.program.kind);
    put_u8(&answer, shells.program.is_script);
    task_post(SEEKER_FOUND, &answer);
    if (shells.program.path) {
        struct shell_command command = shell_command_for(agent_self()->job, start->host, &shells.program);
        if (may_stand_in(&command))
            stand_in(&command);
        struct spawn shell = spawn_of(&command);
        WAITING_FOR(shell.path);
        spawn_become(&shell);
        error = errno;
    }
    put_u32(&answer, (uint32_t)error);
    task_post(SEEKER_FAILED, &answer);
}

static void take_turns(void *context);

static void hear_seeker(void *context, struct frame *frame)
{
    (void)context;
    struct shell_program *program = &shells.program;
    program->error = frame->tag == SEEKER_FAILED ? (int)get_u32(&frame->body) : 0;
    if (frame->tag == SEEKER_FAILED)
        return;
    program->path = text_copy(get_string(&frame->body));
    program->kind = get_u8(&frame->body);
    program->is_script = get_u8(&frame->body);
}

static void sought(void *context, const struct task_end *end)
{
    (void)end;
    struct shell_start *start = context;
    struct shell_program *program = &shells.program;
    /* A helper that was killed on its way has found out nothing. */
    if (!program->path)
        program->error = EINTR;
    shells.trusted_until = program->error == EINTR ? 0 : loop_now() + TRUSTED_FOR;
    shells.seeker = NULL;
    timer_start(&shells.turn, 0, take_turns, NULL);
    start->on_command(start->context, shell_command_for(agent_self()->job, start->host, program),
                      program->error);
}

/* These two return the shell's pid, or -1 with errno. */
static pid_t start_shared(struct shell_command *command)
{
    struct task task;
    int keep[] = {shells.stdio[1], shells.errors[1]};
    if (!task_start(&task, &(struct task_plan){stand_in, .context = command,
                                               .helper = {.keep = keep, .keep_count = COUNT(keep)}}))
        return -1;
    pid_t pid = task_disown(&task);
    task_stop(&task);
    setpgid(pid, 0);
    return pid;
}

static pid_t start_seeker(struct shell_start *start)
{
    /* Descriptors that the user passed to mpilite stay open, as they do in a shell that is spawned. */
    int keep[MOST_INHERITED] = {shells.stdio[1], shells.errors[1]};
    size_t count = 2;
    for (int fd = 3; fd < MOST_INHERITED; fd++)
        if (fcntl(fd, F_GETFD) == 0)
            keep[count++] = fd;
    /* Its deadline is the login's. */
    if (!task_start(&shells.seeking,
                    &(struct task_plan){seek_and_become, hear_seeker, sought, .context = start,
                                        .helper = {.keep = keep, .keep_count = count}}))
        return -1;
    shells.seeker = start;
    pid_t pid = task_disown(&shells.seeking);
    setpgid(pid, 0);
    return pid;
}

/* Returns whether the program is known, and has answered lately. If not, it is forgotten. */
static bool choose_program(const struct host *host)
{
    char *name = shell_program_name(agent_self()->job, host);
    if (loop_now() < shells.trusted_until && text_equal(name, shells.program.name)) {
        free(name);
        return true;
    }
    free(shells.program.name);
    free(shells.program.path);
    shells.program = (struct shell_program){.name = name};
    shells.trusted_until = 0;
    return false;
}

static void start_one(struct shell_start *start)
{
    bool known = choose_program(start->host);
    struct shell_command command = shell_command_for(agent_self()->job, start->host, &shells.program);
    int *stdio = shells.stdio, *errors = shells.errors;
    stdio[0] = stdio[1] = errors[0] = errors[1] = -1;
    pid_t pid = -1;
    errno = shells.program.error;
    if (!shells.program.error && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, stdio) == 0 &&
        pipe2(errors, O_CLOEXEC) == 0) {
        struct spawn shell = spawn_of(&command);
        pid = !known ? start_seeker(start) : may_stand_in(&command) ? start_shared(&command) : spawn(&shell);
    }
    int error = pid < 0 ? errno : 0;
    file_close(&stdio[1]);
    file_close(&errors[1]);
    if (error) {
        file_close(&stdio[0]);
        file_close(&errors[0]);
    } else {
        start->on_process(start->context, pid, stdio[0], errors[0]);
    }
    if (shells.seeker)
        shell_command_free(&command);
    else
        start->on_command(start->context, command, error);
}

static void take_turns(void *context)
{
    for (int count = 0; shells.first && !shells.seeker; count++) {
        if (count == STARTS_IN_ONE_TURN) {
            timer_start(&shells.turn, 0, take_turns, context);
            return;
        }
        struct shell_start *start = shells.first;
        shells.first = start->next;
        if (start->wanted) {
            start->wanted = false;
            start_one(start);
        }
    }
}

void shell_start_queue(struct shell_start *start)
{
    start->wanted = true;
    start->next = NULL;
    *(shells.first ? &shells.last->next : &shells.first) = start;
    shells.last = start;
    timer_start(&shells.turn, 0, take_turns, NULL);
}

void shell_start_settle(void)
{
    task_poll(&shells.seeking);
}

const char *shell_start_stuck_on(const struct shell_start *start)
{
    return start->wanted || start == shells.seeker ? task_stuck_on(&shells.seeking) : NULL;
}
