#include "base/helper.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/linux.h"
#include "base/loop.h"
#include "base/proc.h"
#include "base/spawn.h"

/* Memory that a helper shares with its parent, so that it costs no message to say what it waits for. */
struct helper_wait {
    volatile uint32_t since; /* by clock_now; 0 while it waits for nothing */
    char path[PATH_MAX];
};

static struct helper_wait *own_wait;

/* Milliseconds, and never 0. The loop's clock is not the same in two processes. */
static uint32_t clock_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint32_t)((uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000) | 1;
}

static void close_between(int first, int last)
{
    enum { MOST_TRIED = 1 << 16 }; /* on a kernel before 5.9, which has no close_range */
    if (first <= last && syscall(SYS_close_range, first, last, 0) < 0)
        for (int fd = first; fd <= LESSER(last, MOST_TRIED); fd++)
            close(fd);
}

/* The lowest descriptor from `first` on that must stay open, or INT_MAX. */
static int next_kept(const struct helper_task *task, int own, int first)
{
    int next = own >= first ? own : INT_MAX;
    for (size_t i = 0; i < task->keep_count; i++)
        if (task->keep[i] >= first)
            next = LESSER(next, task->keep[i]);
    return next;
}

static _Noreturn void become_helper(const struct helper_task *task, int fd, pid_t parent)
{
    if (task->outlives_parent)
        proc_leave_session();
    else if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() != parent)
        _exit(0);
    proc_rename("mpilite-helper");
    signals_take_all();
    loop_reset();
    for (int first = 3, kept = 0; kept != INT_MAX && !task->keep_all; first = LESSER(kept, INT_MAX - 1) + 1) {
        kept = next_kept(task, fd, first);
        close_between(first, kept - 1);
    }
    for (int standard = 0; standard < 3 && !task->keep_all; standard++)
        if (next_kept(task, fd, standard) != standard)
            silence_descriptor(standard);
    task->run(fd, task->context);
    _exit(0);
}

bool helper_start(struct helper *helper, const struct helper_task *task)
{
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    struct helper_wait *wait =
        mmap(NULL, sizeof *wait, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (wait == MAP_FAILED)
        return false;
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        own_wait = wait;
        close(ends[0]);
        become_helper(task, ends[1], parent);
    }
    file_close(&ends[1]);
    if (pid < 0) {
        int error = errno;
        file_close(&ends[0]);
        munmap(wait, sizeof *wait);
        errno = error;
        return false;
    }
    *helper = (struct helper){pid, ends[0], wait};
    return true;
}

void helper_waits_for(const char *path)
{
    if (!own_wait)
        return;
    own_wait->since = 0;
    if (!path)
        return;
    int error = errno;
    snprintf(own_wait->path, sizeof own_wait->path, "%s", path);
    own_wait->since = clock_now();
    errno = error;
}

const char *helper_stuck_on(const struct helper *helper, uint32_t milliseconds)
{
    static char path[PATH_MAX];
    uint32_t since = helper->wait ? helper->wait->since : 0;
    if (!since || clock_now() - since < milliseconds)
        return NULL;
    memcpy(path, helper->wait->path, sizeof path - 1);
    return helper->wait->since == since ? path : NULL;
}

void helper_stop(struct helper *helper)
{
    enum { STEP = 100 * 1000, MOST_STEPS = 11 }; /* nanoseconds, doubled each time: 0.2 s in all */
    /* Once another waitpid has reaped it, its pid may be a stranger's. */
    if (helper->pid && waitpid(helper->pid, NULL, WNOHANG) == 0) {
        kill(helper->pid, SIGKILL);
        for (int step = 0; step < MOST_STEPS && waitpid(helper->pid, NULL, WNOHANG) == 0; step++)
            nanosleep(&(struct timespec){0, STEP << step}, NULL);
    }
    if (helper->wait)
        munmap(helper->wait, sizeof *helper->wait);
    helper->pid = 0;
    helper->wait = NULL;
}

void helper_watch_self(struct helper *self)
{
    static struct helper_wait wait;
    *self = (struct helper){.fd = -1, .wait = own_wait = &wait};
}

bool helper_is_needed(int fd)
{
    /* From statfs(2): tmpfs, ramfs, ext2 to ext4, XFS, Btrfs, F2FS, ZFS, UBIFS, FAT and overlayfs. */
    static const uint32_t local[] = {0x01021994, 0x858458f6, 0xef53,     0x58465342, 0x9123683e,
                                     0xf2f52010, 0x2fc12fc1, 0x24051905, 0x4d44,     0x794c7630};
    struct stat status;
    struct statfs system;
    if (fstat(fd, &status) < 0 || !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) ||
        fstatfs(fd, &system) < 0)
        return false;
    for (size_t i = 0; i < COUNT(local); i++)
        if ((uint32_t)system.f_type == local[i])
            return false;
    return true;
}

char *helper_path_of(int fd, const char *otherwise)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    return text_copy(readlink(link, path, sizeof path - 1) > 0 && *path == '/' ? path : otherwise);
}
