/*
 * enter INIT UID PID_FILE COMMAND...: runs COMMAND as UID on the lab node whose pid 1 is INIT.
 * Unless PID_FILE is "", COMMAND leads a process group, and its pid as the caller sees it is written there.
 * nsenter would not do: it hides that pid, and stays stopped for good once its child has been stopped.
 */
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static _Noreturn void die(const char *what)
{
    perror(what);
    _exit(255);
}

static void join(const char *init, const char *namespace)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%s/ns/%s", init, namespace);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || setns(fd, 0) < 0)
        die(path);
    close(fd);
}

static _Noreturn void run(const char *init, uid_t uid, char **command)
{
    char directory[4096];
    if (!getcwd(directory, sizeof directory))
        die("getcwd");
    join(init, "net");
    join(init, "uts");
    join(init, "ipc");
    join(init, "mnt");
    if (setgroups(0, NULL) < 0 || setgid(uid) < 0 || setuid(uid) < 0)
        die("setuid");
    if (chdir(directory) < 0 && chdir("/") < 0)
        die("chdir");
    execvp(command[0], command);
    perror(command[0]);
    _exit(127);
}

int main(int argc, char **argv)
{
    if (argc < 5) {
        fputs("usage: enter INIT UID PID_FILE COMMAND...\n", stderr);
        return 255;
    }
    const char *pid_file = argv[3];
    join(argv[1], "pid");
    pid_t child = fork();
    if (child < 0)
        die("fork");
    if (child == 0) {
        if (*pid_file)
            setpgid(0, 0);
        run(argv[1], (uid_t)strtoul(argv[2], NULL, 10), argv + 4);
    }
    if (*pid_file) {
        setpgid(child, child);
        FILE *file = fopen(pid_file, "w");
        if (!file || fprintf(file, "%d\n", child) < 0 || fclose(file))
            die(pid_file);
    }
    /* Pipes must end when COMMAND closes them. */
    close(0);
    close(1);
    int status;
    if (waitpid(child, &status, 0) < 0)
        die("waitpid");
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
