#include "base/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/linux.h"

void spawn_become(const struct spawn *spawn)
{
    if (spawn->group == GROUP_SESSION)
        setsid();
    else if (spawn->group == GROUP_OWN)
        setpgid(0, 0);
    for (int fd = 0; fd < 3; fd++)
        if (spawn->stdio[fd] >= 0)
            dup2(spawn->stdio[fd], fd);
    if (spawn->prepare)
        spawn->prepare(spawn->context);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(spawn->path, spawn->argv, spawn->env);
}

pid_t spawn(const struct spawn *spawn)
{
    /* vfork copies no memory and shows the child's errno. No process that spawns has a signal handler. */
    volatile int error = 0;
    // NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    pid_t pid = vfork();
    if (pid == 0) {
        spawn_become(spawn);
        error = errno;
        _exit(error == ENOENT ? 127 : 126);
    }
    // NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)
    if (!error)
        return pid;
    waitpid(pid, NULL, 0);
    errno = error;
    return -1;
}

static void arm(int fd, pid_t owner, int number)
{
    fcntl(fd, F_SETOWN, owner);
    fcntl(fd, F_SETSIG, number);
    fcntl(fd, F_SETFL, O_ASYNC);
}

/* gVisor sends the signal at once when a pipe's write end is armed, since the pipe has room. */
static bool may_arm_write_end(int fd)
{
    static enum { UNTRIED, MAY, MAY_NOT } known;
    sigset_t harmless;
    sigemptyset(&harmless);
    sigaddset(&harmless, SIGURG);
    if (known == UNTRIED) {
        arm(fd, getpid(), SIGURG);
        known = sigtimedwait(&harmless, NULL, &(struct timespec){0}) == SIGURG ? MAY_NOT : MAY;
        fcntl(fd, F_SETFL, 0);
    }
    return known == MAY;
}

/* Both ends are armed, because a dying process may close either one first. */
void lifeline_arm(const int lifeline[2])
{
    if (may_arm_write_end(lifeline[1]))
        arm(lifeline[1], -getpid(), SIGKILL);
    arm(lifeline[0], -getpid(), SIGKILL);
}

void lifeline_release(int lifeline[2])
{
    if (lifeline[0] < 0)
        return;
    fcntl(lifeline[0], F_SETFL, 0);
    fcntl(lifeline[1], F_SETFL, 0);
    file_close(&lifeline[0]);
    file_close(&lifeline[1]);
}

sigset_t signals_take_all(void)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    sigset_t all;
    sigfillset(&all);
    for (size_t i = 0; i < COUNT(faults); i++)
        sigdelset(&all, faults[i]);
    sigprocmask(SIG_SETMASK, &all, NULL);
    /* A child of a process that has done this has inherited the defaults. */
    static bool reset;
    /* Past libc, which guards 32 and 33; glibc's posix_spawn leaves those ignored. Zeroes mean SIG_DFL. */
    static const unsigned long by_default[8];
    for (int number = 1; number <= SIGRTMAX && !reset; number++)
        if (number > SIGSYS || sigismember(&all, number) == 1)
            syscall(SYS_rt_sigaction, number, by_default, NULL, _NSIG / 8);
    reset = true;
    return all;
}

void silence_descriptor(int fd)
{
    int null = open("/dev/null", O_RDWR);
    if (null >= 0 && null != fd) {
        dup2(null, fd);
        close(null);
    }
}

void random_hex(char *text, size_t size)
{
    /* A board that has just booted may lack entropy, and getrandom would wait for minutes. */
    if (syscall(SYS_getrandom, text, size, GRND_NONBLOCK) != (long)size) {
        int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
        if (fd < 0 || read(fd, text, size) != (ssize_t)size) {
            complain("cannot get random numbers: %s", strerror(errno));
            _exit(125);
        }
        close(fd);
    }
    for (size_t i = 0; i < size; i++)
        text[i] = "0123456789abcdef"[text[i] & 15];
    text[size] = '\0';
}
