#include "base/proc.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/linux.h"

enum { LARGEST_FILE = 16 << 20 };

void proc_leave_session(void)
{
    /* A STOP that comes during setsid takes effect in the new session, where no signal to the old group
     * follows. */
    prctl(PR_SET_PDEATHSIG, SIGCONT, 0, 0, 0);
    setsid();
    prctl(PR_SET_PDEATHSIG, 0, 0, 0, 0);
}

bool proc_available(void)
{
    static int known = -1;
    if (known < 0) {
        char self[16] = "";
        uint32_t pid;
        known = readlink("/proc/self", self, sizeof self - 1) > 0 && text_number(self, 1, INT32_MAX, &pid) &&
                (pid_t)pid == getpid();
    }
    return known;
}

bool proc_file(pid_t pid, const char *name, struct buffer *contents)
{
    char path[80];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    return proc_available() && file_read(path, contents, LARGEST_FILE);
}

int proc_highest_descriptor(void)
{
    enum { WITHOUT_PROC = 1 << 16 };
    struct strings names = {0};
    uint32_t highest = file_list("/proc/self/fd", &names) ? 0 : WITHOUT_PROC;
    for (uint32_t i = 0; i < names.count; i++)
        text_number(names.items[i], highest, INT32_MAX, &highest);
    strings_free(&names);
    return (int)highest;
}

char proc_poll_state(pid_t pid, int *fd)
{
    char text[64] = "";
    if (*fd < 0) {
        snprintf(text, sizeof text, "/proc/%d/stat", (int)pid);
        *fd = open(text, O_RDONLY | O_CLOEXEC);
    }
    const char *name_end = pread(*fd, text, sizeof text - 1, 0) > 0 ? strrchr(text, ')') : NULL;
    return name_end ? name_end[2] : 0;
}

bool proc_read(pid_t pid, struct process *process)
{
    enum { PF_EXITING = 4 };
    enum {
        PARENT = 4,
        GROUP,
        SESSION,
        FLAGS = 9,
        USER = 14,
        SYSTEM,
        STARTED = 22,
        RESIDENT = 24,
        IGNORED = 33
    };
    struct buffer line = {0};
    proc_file(pid, "stat", &line);
    /* The name may hold anything, brackets too. */
    char *name = strchr(buffer_text(&line), '('), *at = strrchr(line.data, ')');
    bool found = name && at && name < at && strlen(at) > 3;
    if (found) {
        *process = (struct process){.pid = pid, .state = at[2]};
        memcpy(process->name, name + 1, LESSER((size_t)(at - name - 1), sizeof process->name - 1));
        uint64_t fields[IGNORED + 1];
        at += 3;
        for (int i = PARENT; i <= IGNORED; i++)
            fields[i] = strtoull(at, &at, 10);
        process->parent = (pid_t)fields[PARENT];
        process->group = (pid_t)fields[GROUP];
        process->session = (pid_t)fields[SESSION];
        process->exiting = fields[FLAGS] & PF_EXITING;
        process->ignored = (uint32_t)fields[IGNORED];
        process->started = fields[STARTED];
        process->cpu = (fields[USER] + fields[SYSTEM]) * 1000 / (uint64_t)sysconf(_SC_CLK_TCK);
        process->memory = fields[RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE);
    }
    buffer_free(&line);
    return found;
}

static void add_by_name(struct processes *list, struct strings *names)
{
    for (uint32_t i = 0, pid; i < names->count; i++) {
        struct process process;
        if (text_number(names->items[i], 1, INT32_MAX, &pid) && proc_read((pid_t)pid, &process))
            *APPEND(list->items, list->count) = process;
    }
    strings_free(names);
}

struct processes proc_all(void)
{
    struct processes all = {0};
    struct strings names = {0};
    file_list("/proc", &names);
    add_by_name(&all, &names);
    return all;
}

static void add_children(struct processes *list, pid_t parent)
{
    char path[64];
    struct strings threads = {0}, children = {0};
    struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%d/task", (int)parent);
    file_list(path, &threads);
    for (uint32_t i = 0; i < threads.count; i++) {
        snprintf(path, sizeof path, "task/%s/children", threads.items[i]);
        proc_file(parent, path, &text);
    }
    strings_split(&children, buffer_text(&text), " \n");
    size_t kept = list->count;
    add_by_name(list, &children);
    /* A child whose parent has changed may be a stranger under a reused pid. */
    for (size_t i = kept; i < list->count; i++)
        if (list->items[i].parent == parent || list->items[i].parent == getpid())
            list->items[kept++] = list->items[i];
    list->count = kept;
    strings_free(&threads);
    buffer_free(&text);
}

struct processes proc_descendants(pid_t root)
{
    /* Where the kernel lists children, the cost follows the job and not the machine. */
    bool listed = access("/proc/thread-self/children", R_OK) == 0;
    struct processes all = listed ? (struct processes){0} : proc_all(), found = {0};
    for (size_t next = 0; next <= found.count; next++) {
        pid_t parent = next ? found.items[next - 1].pid : root;
        if (listed)
            add_children(&found, parent);
        for (size_t i = 0; i < all.count; i++)
            if (all.items[i].parent == parent) {
                *APPEND(found.items, found.count) = all.items[i];
                all.items[i].parent = -1;
            }
    }
    free(all.items);
    return found;
}

static bool reread(const struct process *process, struct process *now)
{
    return proc_read(process->pid, now) && now->started == process->started;
}

bool proc_alive(const struct process *process)
{
    struct process now;
    return reread(process, &now) && now.state != 'Z';
}

void proc_signal(const struct process *process, int number)
{
    /* The descriptor pins the process from before the check; an old kernel leaves a moment unguarded. */
    int fd = (int)syscall(SYS_pidfd_open, process->pid, 0);
    struct process now;
    if (reread(process, &now) && (fd < 0 || syscall(SYS_pidfd_send_signal, fd, number, NULL, 0) < 0))
        kill(process->pid, number);
    file_close(&fd);
}

char *proc_command(const struct process *process)
{
    enum { LONGEST = 4096 };
    struct buffer words = {0};
    proc_file(process->pid, "cmdline", &words);
    words.size = LESSER(words.size, LONGEST);
    while (words.size && !words.data[words.size - 1])
        words.size--;
    for (size_t i = 0; i < words.size; i++)
        if (!words.data[i])
            words.data[i] = ' ';
    if (!words.size)
        put_format(&words, "[%s]", process->name);
    return buffer_take(&words);
}

char *proc_variable(pid_t pid, const char *name)
{
    struct buffer all = {0};
    proc_file(pid, "environ", &all);
    const char *value = "", *start = buffer_text(&all);
    for (const char *at = start; at < start + all.size && !*value; at += strlen(at) + 1)
        if (text_starts(at, name) && at[strlen(name)] == '=')
            value = at + strlen(name) + 1;
    char *copy = text_copy(value);
    buffer_free(&all);
    return copy;
}

char *proc_wait_channel(pid_t pid)
{
    struct buffer name = {0};
    proc_file(pid, "wchan", &name);
    if (text_equal(buffer_text(&name), "0"))
        name.size = 0;
    return buffer_take(&name);
}

const char *proc_state_name(char state)
{
    static const char letters[] = "RSDTtZ";
    static const char *const names[] = {"running", "sleeping", "blocked", "stopped", "traced", "zombie"};
    const char *at = state ? strchr(letters, state) : NULL;
    return at ? names[at - letters] : "sleeping";
}

bool proc_adopt_orphans(void)
{
    return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0;
}

void proc_rename(const char *name)
{
    prctl(PR_SET_NAME, name, 0, 0, 0);
}

char *proc_own_path(void)
{
    char path[PATH_MAX] = "";
    if (readlink(PROC_OWN_FILE, path, sizeof path - 1) > 0)
        return text_copy(path);
    char *found = realpath((const char *)getauxval(AT_EXECFN), NULL); // NOLINT(performance-no-int-to-ptr)
    return found ? found : text_copy("mpilite");
}

bool proc_is_mine(pid_t pid)
{
    struct stat status;
    char *path = text_format("/proc/%d", pid);
    bool mine = stat(path, &status) == 0 && status.st_uid == geteuid();
    free(path);
    return mine;
}

/* A number in /proc/PID/status, or 0. In a set of signals, bit n - 1 is for signal n. */
static unsigned long long status_field(pid_t pid, const char *field, int base)
{
    struct buffer status = {0};
    proc_file(pid, "status", &status);
    const char *line = strstr(buffer_text(&status), field);
    unsigned long long number = line ? strtoull(line + strlen(field), NULL, base) : 0;
    buffer_free(&status);
    return number;
}

/*
 * The kernel turns any fatal signal into a SIGKILL for each thread, which takes it just before it exits. A
 * SIGKILL that was sent to the process stays pending until the end.
 */
bool proc_is_dying(pid_t thread)
{
    struct process process;
    return (status_field(thread, "SigPnd:", 16) | status_field(thread, "ShdPnd:", 16)) >> (SIGKILL - 1) & 1 ||
           (proc_read(thread, &process) && process.exiting);
}

/*
 * An exit frees the memory first, and then closes the files, by which time FDSize is 0. Freeing memory may
 * sleep in state D for a second or more, while many processes fork and exit with the same program mapped.
 */
bool proc_needs_only_time(pid_t pid)
{
    struct process process;
    return proc_read(pid, &process) &&
           (process.state == 'R' || (process.exiting && status_field(pid, "FDSize:", 10) > 0));
}

bool proc_has_pending(pid_t pid, bool (*wanted)(int))
{
    unsigned long long pending = status_field(pid, "ShdPnd:", 16);
    for (int number = 1; pending; number++, pending >>= 1)
        if (pending & 1 && wanted(number))
            return true;
    return false;
}
