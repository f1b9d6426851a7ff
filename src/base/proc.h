/* Processes, as /proc shows them. Without a /proc of our own pid namespace, nothing is found. */
#ifndef BASE_PROC_H
#define BASE_PROC_H

#include <sys/types.h>

#include "base/text.h"

struct process {
    pid_t pid, parent, group, session;
    char state;
    bool exiting; /* its status is settled */
    char name[17];
    uint32_t ignored; /* bit n - 1 for signal n */
    uint64_t started; /* with the pid, tells it from every other process */
    uint64_t cpu;     /* milliseconds */
    uint64_t memory;  /* resident bytes */
};

struct processes {
    struct process *items; /* the caller frees them */
    size_t count;
};

/* Opens this program's file, even if that has been removed. */
#define PROC_OWN_FILE "/proc/self/exe"
/* Its text differs from one boot to the next. */
#define PROC_BOOT_ID "/proc/sys/kernel/random/boot_id"

/* The path of this program's file, handed over. */
char *proc_own_path(void);

/* setsid, for a child that must not stay stopped if its parent's group is stopped just then, and killed. */
void proc_leave_session(void);

bool proc_available(void);
bool proc_read(pid_t pid, struct process *process);
/* The state alone, or 0, cheaply enough to poll. It keeps `*fd` open, which starts as -1. */
char proc_poll_state(pid_t pid, int *fd);
/* That this process has open. */
int proc_highest_descriptor(void);
/* Appends /proc/PID/NAME. */
bool proc_file(pid_t pid, const char *name, struct buffer *contents);
struct processes proc_all(void);
/* Parents come before their children. A process that moves in the tree meanwhile may be missed. */
struct processes proc_descendants(pid_t root);

/* Whether the process runs as our effective user. */
bool proc_is_mine(pid_t pid);
/* Whether a signal for which `wanted` holds is pending for the process. */
bool proc_has_pending(pid_t pid, bool (*wanted)(int number));
/* Whether it has been killed or is exiting, and only the kernel still holds it. */
bool proc_is_dying(pid_t thread);
/* Whether a process that was killed waits for a CPU or frees its memory, so that no file can be holding it.
 */
bool proc_needs_only_time(pid_t pid);
/* Whether it is still the same process, and no zombie. */
bool proc_alive(const struct process *process);
/* Signals it, unless its pid has passed to another. */
void proc_signal(const struct process *process, int number);
/* These three hand over a string, which is "" if it cannot be had. */
char *proc_command(const struct process *process);
char *proc_variable(pid_t pid, const char *name);
char *proc_wait_channel(pid_t pid);
/* "running", "sleeping", "stopped" and so on. */
const char *proc_state_name(char state);

/* Makes this process adopt the orphans among its descendants. */
bool proc_adopt_orphans(void);
/* Sets the name that ps and top show. */
void proc_rename(const char *name);

#endif
