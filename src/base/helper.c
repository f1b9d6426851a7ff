#include "base/helper.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/linux.h"
#include "base/loop.h"
#include "base/proc.h"
#include "base/spawn.h"

/* Memory that a helper shares with its parent, so that it costs no message to say what it waits for. */
struct helper_note {
    volatile uint32_t since; /* the last progress, by clock_now */
    volatile bool waiting, finished;
    char path[PATH_MAX];
};

static __thread struct helper_note *own_note;

/* The paths of the WAITING_FOR blocks that have begun, each with its NUL. "" stands for no file. */
static struct {
    struct buffer paths;
    size_t innermost;
} waits;

/* Milliseconds, and never 0. The loop's clock is not the same in two processes. */
static uint32_t clock_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint32_t)((uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000) | 1;
}

/* Linux before 5.9 has no close_range. */
static void close_between(int first, int last)
{
    if (first <= last && syscall(SYS_close_range, first, last, 0) < 0)
        for (int fd = first, highest = proc_highest_descriptor(); fd <= LESSER(last, highest); fd++)
            close(fd);
}

/* The lowest descriptor from `first` on that must stay open, or INT_MAX. */
static int next_kept(const struct helper_options *options, int own, int first)
{
    int next = own >= first ? own : INT_MAX;
    for (size_t i = 0; i < options->keep_count; i++)
        if (options->keep[i] >= first)
            next = LESSER(next, options->keep[i]);
    return next;
}

static void become_helper(const struct helper_options *options, int fd, pid_t parent)
{
    if (options->outlives_parent)
        proc_leave_session();
    else if (prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0) == 0 && getppid() != parent)
        _exit(0);
    proc_rename("mpilite-helper");
    signals_take_all();
    loop_reset();
    for (int first = 3, kept = 0; kept != INT_MAX && !options->keep_all;
         first = LESSER(kept, INT_MAX - 1) + 1) {
        kept = next_kept(options, fd, first);
        close_between(first, kept - 1);
    }
    for (int standard = 0; standard < 3 && !options->keep_all; standard++)
        if (next_kept(options, fd, standard) != standard)
            silence_descriptor(standard);
}

static void start_noting(struct helper_note *note)
{
    own_note = note;
    waits.paths.size = waits.innermost = 0;
    put_u8(&waits.paths, 0);
}

bool helper_start(struct helper *helper, void (*run)(int, void *), void *context,
                  const struct helper_options *options)
{
    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    struct helper_note *note =
        mmap(NULL, sizeof *note, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (note == MAP_FAILED)
        return false;
    note->since = clock_now();
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
    if (pid == 0) {
        start_noting(note);
        close(ends[0]);
        become_helper(options, ends[1], parent);
        run(ends[1], context);
        note->finished = true;
        _exit(0);
    }
    file_close(&ends[1]);
    if (pid < 0) {
        int error = errno;
        file_close(&ends[0]);
        munmap(note, sizeof *note);
        errno = error;
        return false;
    }
    *helper = (struct helper){pid, ends[0], note};
    return true;
}

/* A program that the helper ran is in its group, and may have become our child. */
static bool is_gone(pid_t pid)
{
    while (waitpid(-pid, NULL, WNOHANG) > 0)
        continue;
    return waitpid(pid, NULL, WNOHANG) != 0 && kill(-pid, 0) < 0;
}

/*
 * This blocks the caller's loop, so it is brief, and more so if the helper was `stuck` on a file and still
 * sleeps. On an overloaded machine one that only lacks a CPU looks stuck too.
 */
static void await_death(pid_t pid, bool stuck)
{
    /* Microseconds. */
    enum { FIRST_STEP = 100, LONGEST_STEP = 50 * 1000 };
    enum { HELD_IF_STUCK = 200 * 1000, IN_ALL = 1600 * 1000 };
    long held = 0, most_held = stuck ? HELD_IF_STUCK : IN_ALL;
    for (long step = FIRST_STEP, waited = 0; !is_gone(pid) && held < most_held && waited < IN_ALL;
         waited += step, step = LESSER(2 * step, LONGEST_STEP)) {
        held = step == LONGEST_STEP && proc_needs_only_time(pid) ? 0 : held + step;
        nanosleep(&(struct timespec){0, step * 1000}, NULL);
    }
}

void helper_stop(struct helper *helper)
{
    enum { STUCK_AFTER = 200 };
    bool stuck = helper_stuck_on(helper, STUCK_AFTER);
    /* Once another waitpid has reaped it, its pid may be a stranger's. */
    if (helper->pid && waitpid(helper->pid, NULL, WNOHANG) == 0) {
        kill(-helper->pid, SIGKILL);
        kill(helper->pid, SIGKILL);
        await_death(helper->pid, stuck);
    }
    if (helper->note)
        munmap(helper->note, sizeof *helper->note);
    helper->pid = 0;
    helper->note = NULL;
}

/* The time changes first, so a parent that copies the path meanwhile can tell. */
static void note_innermost(void)
{
    const char *path = waits.paths.data + waits.innermost;
    size_t size = strnlen(path, sizeof own_note->path - 1);
    own_note->since = clock_now();
    memcpy(own_note->path, path, size);
    own_note->path[size] = '\0';
    own_note->waiting = size > 0;
}

size_t helper_begin_wait(const char *path)
{
    if (!own_note)
        return 0;
    size_t outer = waits.innermost;
    int error = errno;
    waits.innermost = waits.paths.size;
    put_text(&waits.paths, path ? path : "");
    put_u8(&waits.paths, 0);
    note_innermost();
    errno = error;
    return outer;
}

void helper_end_wait(const size_t *outer)
{
    if (!own_note)
        return;
    waits.paths.size = waits.innermost;
    waits.innermost = *outer;
    note_innermost();
}

struct helper_progress helper_progress(const struct helper *helper)
{
    const struct helper_note *note = helper->note;
    uint32_t since = note->since;
    return (struct helper_progress){since, clock_now() - since, note->waiting, note->finished};
}

void helper_made_progress(void)
{
    if (own_note)
        own_note->since = clock_now();
}

void helper_given_work(const struct helper *helper)
{
    if (!helper->note->waiting)
        helper->note->since = clock_now();
}

const char *helper_stuck_on(const struct helper *helper, uint32_t milliseconds)
{
    static char path[PATH_MAX];
    struct helper_progress progress = helper->note ? helper_progress(helper) : (struct helper_progress){0};
    if (!progress.waiting || progress.age < milliseconds)
        return NULL;
    memcpy(path, helper->note->path, sizeof path - 1);
    return helper->note->since == progress.mark ? path : NULL;
}

struct helper helper_self(void)
{
    static struct helper_note note;
    if (!own_note)
        start_noting(&note);
    return (struct helper){.fd = -1, .note = own_note};
}
