/* Starting a program, and the signal state that makes that safe. */
#ifndef BASE_SPAWN_H
#define BASE_SPAWN_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct spawn {
    const char *path;
    char *const *argv, *const *env;
    int stdio[3]; /* -1 keeps the caller's; others are above 2 */
    /* It leads a process group, or a session too, or it stays in the caller's group. */
    enum { GROUP_OWN, GROUP_SESSION, GROUP_SHARED } group;
    /* Runs in the child, which shares the caller's memory: system calls only. */
    void (*prepare)(const void *context);
    const void *context;
};

/* Returns once the program runs, with no signal blocked; or -1, with the errno of fork or exec. */
pid_t spawn(const struct spawn *spawn);
/* Makes this process the program, as spawn does its child. It returns only if exec fails, with errno. */
void spawn_become(const struct spawn *spawn);

/*
 * Makes a pipe a lifeline of the group that this process leads. Once the last holder of one end has closed
 * it, as by dying, the other end sends SIGKILL to the group, stopped processes and grandchildren included.
 * The caller has SIGURG blocked.
 */
void lifeline_arm(const int lifeline[2]);
/* Closes a lifeline without killing its group. */
void lifeline_release(int lifeline[2]);

/* Blocks all signals but faults and returns their set, with none ignored: children get the defaults. */
sigset_t signals_take_all(void);
/* Puts /dev/null on a descriptor. */
void silence_descriptor(int fd);
/* Random bytes from the kernel, as `size` hexadecimal digits and a NUL. */
void random_hex(char *text, size_t size);

#endif
