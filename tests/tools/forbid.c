/* forbid CALL COMMAND...: runs the command where a system call fails, as on an old kernel or in a container.
 */
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From the kernel's headers, which musl lacks. The call's number is the first word of what a filter sees. */
enum {
    LOAD_WORD = 0x20,
    JUMP_IF_EQUAL = 0x15,
    RETURN = 0x06,
    FAIL = 0x50000,
    ALLOW = 0x7fff0000,
    MODE_FILTER = 2
};
struct instruction {
    uint16_t code;
    uint8_t if_true, if_false;
    uint32_t operand;
};
struct filter {
    unsigned short count;
    struct instruction *instructions;
};

static const struct {
    const char *name;
    unsigned number, error;
} calls[] = {
    {"close_range", SYS_close_range, ENOSYS},
    {"getrandom", SYS_getrandom, ENOSYS},
    {"signalfd4", SYS_signalfd4, ENOSYS},
#ifdef SYS_signalfd
    {"signalfd", SYS_signalfd, ENOSYS},
#endif
    {"process_vm_readv", SYS_process_vm_readv, EPERM},
    {"process_vm_writev", SYS_process_vm_writev, EPERM},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; argc > 2 && i < sizeof calls / sizeof *calls; i++) {
        struct instruction steps[] = {{LOAD_WORD, 0, 0, 0},
                                      {JUMP_IF_EQUAL, 0, 1, calls[i].number},
                                      {RETURN, 0, 0, FAIL | calls[i].error},
                                      {RETURN, 0, 0, ALLOW}};
        struct filter program = {sizeof steps / sizeof *steps, steps};
        if (strcmp(argv[1], calls[i].name) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, MODE_FILTER, &program) == 0)
            execvp(argv[2], argv + 2);
    }
    perror("forbid");
    return 2;
}
