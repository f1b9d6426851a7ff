/* The helper's side of a task. */
#include "common/task_helper.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spawn.h"
#include "common/task.h"

static int owner = -1;

void task_helper_main(int fd, void *context)
{
    const struct task_plan *plan = context;
    owner = fd;
    plan->run(plan->context);
}

int task_socket(void)
{
    return owner;
}

static struct {
    struct helper self;
    int sockets[2]; /* copies, as the helper may close its own */
    uint32_t patience;
} watchdog;

static void *die_if_left_hanging(void *context)
{
    (void)context;
    for (size_t i = 0; i < COUNT(watchdog.sockets); i++)
        while (watchdog.sockets[i] >= 0 && poll(&(struct pollfd){watchdog.sockets[i], 0, 0}, 1, -1) <= 0)
            continue;
    for (uint32_t age = 0, patience; age < (patience = ATOMIC_GET(watchdog.patience));
         age = helper_progress(&watchdog.self).age)
        poll(NULL, 0, (int)(patience - age));
    kill(getpid(), SIGKILL);
    return NULL;
}

void task_set_own_patience(uint64_t milliseconds)
{
    ATOMIC_SET(watchdog.patience, (uint32_t)LESSER(milliseconds, INT_MAX));
}

void task_die_if_left_hanging(int other, uint32_t milliseconds)
{
    pthread_t thread;
    watchdog.self = helper_self();
    watchdog.sockets[0] = fcntl(owner, F_DUPFD_CLOEXEC, 0);
    watchdog.sockets[1] = fcntl(other, F_DUPFD_CLOEXEC, 0);
    task_set_own_patience(milliseconds);
    if (pthread_create(&thread, NULL, die_if_left_hanging, NULL) == 0)
        pthread_detach(thread);
}

bool task_send(const struct frame *frame)
{
    static struct buffer bytes;
    bytes.size = 0;
    put_frame(&bytes, frame);
    /* An owner that does not read is no file that hangs. */
    WAITING_FOR(NULL);
    return file_write(owner, bytes.data, bytes.size);
}

bool task_post(uint32_t tag, struct buffer *body)
{
    struct buffer none = {0};
    body = body ? body : &none;
    bool sent = task_send(&(struct frame){MSG_HELPER, 0, tag, reader_of(body->data, body->size)});
    buffer_free(body);
    return sent;
}

bool task_post_text(uint32_t tag, const char *text)
{
    struct buffer body = {0};
    put_string(&body, text);
    return task_post(tag, &body);
}

bool task_receive(struct frame *frame)
{
    return task_receive_idling(frame, 0, NULL);
}

bool task_receive_idling(struct frame *frame, int milliseconds, void (*idle)(void))
{
    enum { STEP = 512 << 10 };
    static struct buffer input;
    for (bool bad = false; !frame_take(&input, frame, &bad);) {
        while (idle && !bad && poll(&(struct pollfd){owner, POLLIN, 0}, 1, milliseconds) <= 0)
            idle();
        ssize_t got = bad ? -1 : file_read_some(owner, NULL, buffer_room(&input, STEP), STEP);
        if (got <= 0)
            return false;
        input.size += (size_t)got;
    }
    return true;
}

static pid_t start_program(const char *path, const struct strings *argv, int output)
{
    WAITING_FOR(path);
    return spawn(&(struct spawn){path, argv->items, environ, {-1, output, output}, .group = GROUP_SHARED});
}

bool task_run_program(const struct strings *argv, struct buffer *output, size_t limit)
{
    const char *search = text_variable("PATH");
    char *path = file_find_program(argv->items[0], search ? search : "/usr/bin");
    int lifeline[2], ends[2] = {-1, -1};
    pid_t pid = -1;
    if (path && setpgid(0, 0) == 0 && pipe2(lifeline, O_CLOEXEC) == 0 && pipe2(ends, O_CLOEXEC) == 0) {
        lifeline_arm(lifeline);
        pid = start_program(path, argv, ends[1]);
    }
    file_close(&ends[1]);
    if (pid > 0 && file_read_fd(ends[0], output, limit))
        waitpid(pid, NULL, 0);
    file_close(&ends[0]);
    free(path);
    return pid > 0;
}
