/* hold PID: freezes that process as a debugger does, so that SIGCONT cannot wake it. It stays so until it is
 * killed. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int held[2], status = 0;
    pid_t pid = argc == 2 ? (pid_t)strtol(argv[1], NULL, 10) : 0;
    char byte = 0;
    if (pid <= 0 || pipe(held) < 0)
        return 2;
    if (fork() != 0) {
        close(held[1]);
        return read(held[0], &byte, 1) != 1;
    }
    if (ptrace(PTRACE_ATTACH, pid, NULL, NULL) < 0 || waitpid(pid, &status, 0) < 0) {
        perror("hold");
        return 1;
    }
    return write(held[1], &byte, 1) != 1 || waitpid(pid, &status, 0) < 0;
}
