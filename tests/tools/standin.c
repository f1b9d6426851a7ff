/*
 * standin [-l USER] [-p PORT] HOST COMMAND...: a remote shell that goes nowhere.
 * Like ssh, it relays stdio through pipes to a login shell that has a new session, the home directory, and
 * none of the caller's environment, umask, limits or descriptors. tests/lib/standin.sh steers it.
 */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *const LOGIN =
    "for hook in ALL \"$STANDIN_HOST\"; do"
    "  if [ -e \"$TEST_DIR/$hook.login\" ]; then . \"$TEST_DIR/$hook.login\"; fi;"
    "done; exec \"$SHELL\" -c \"$0\"";

static _Noreturn void die(const char *what)
{
    fprintf(stderr, "standin: %s: %s\n", what, strerror(errno));
    _exit(255);
}

static char *join(const char *a, const char *b, const char *c)
{
    char *text;
    if (asprintf(&text, "%s%s%s", a, b, c) < 0)
        die("asprintf");
    return text;
}

static const char *variable(const char *name, const char *fallback)
{
    const char *value = getenv(name);
    return value ? value : fallback;
}

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = value < limit.rlim_max ? value : limit.rlim_max;
        setrlimit(resource, &limit);
    }
}

static _Noreturn void log_in(const char *directory, const char *host, const char *user, const char *command)
{
    char *home = join(directory, "/", "home");
    const char *environment[] = {
        "PATH=/usr/local/bin:/usr/bin:/bin",
        "SHELL=/bin/sh",
        join("HOME", "=", home),
        join("USER", "=", user),
        join("LOGNAME", "=", user),
        join("STANDIN_HOST", "=", host),
        join("STANDIN_FROM", "=", variable("STANDIN_HOST", "head")),
        join("TEST_DIR", "=", directory),
        join("ASAN_OPTIONS", "=", variable("ASAN_OPTIONS", "")),
        join("UBSAN_OPTIONS", "=", variable("UBSAN_OPTIONS", "")),
        NULL,
    };
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    if (syscall(SYS_close_range, 3, ~0U, 0) < 0)
        for (int fd = 3; fd < 1024; fd++)
            close(fd);
    lower_limit(RLIMIT_STACK, 8 << 20);
    lower_limit(RLIMIT_CORE, 0);
    lower_limit(RLIMIT_NOFILE, 1024);
    umask(022);
    if (setsid() < 0 || chdir(home) < 0)
        die(home);
    execle("/bin/sh", "sh", "-c", LOGIN, command, (char *)NULL, environment);
    die("/bin/sh");
}

struct stream {
    int from, to;
};

static void *relay(void *argument)
{
    const struct stream *stream = argument;
    char bytes[32768];
    ssize_t size, done = 0;
    while (done >= 0 && (size = read(stream->from, bytes, sizeof bytes)) > 0)
        for (ssize_t at = 0; at < size && done >= 0; at += done)
            done = write(stream->to, bytes + at, (size_t)(size - at));
    close(stream->from);
    close(stream->to);
    return NULL;
}

static void record(const char *directory, const char *host, const char *user, const char *port)
{
    char *path = join(directory, "/", "logins");
    int log = open(path, O_WRONLY | O_APPEND | O_CREAT, 0644);
    if (log < 0)
        die(path);
    dprintf(log, "%s %s %s %s %d\n", host, variable("STANDIN_HOST", "head"), user ? user : "-", port,
            getpid());
    close(log);
    free(path);
}

int main(int argc, char **argv)
{
    const char *user = NULL, *port = "-", *directory = getenv("TEST_DIR");
    for (int option; (option = getopt(argc, argv, "+l:p:")) != -1;) {
        if (option == '?')
            return 255;
        *(option == 'l' ? &user : &port) = optarg;
    }
    if (argc - optind < 2 || !directory) {
        fputs("usage: TEST_DIR=DIRECTORY standin [-l USER] [-p PORT] HOST COMMAND...\n", stderr);
        return 255;
    }
    const char *host = argv[optind], *command = argv[optind + 1];
    for (int i = optind + 2; i < argc; i++)
        command = join(command, " ", argv[i]);
    record(directory, host, user, port);

    int in[2], out[2], err[2], status;
    if (pipe(in) < 0 || pipe(out) < 0 || pipe(err) < 0)
        die("pipe");
    signal(SIGCHLD, SIG_DFL);
    pid_t shell = fork();
    if (shell < 0)
        die("fork");
    if (shell == 0) {
        if (dup2(in[0], 0) < 0 || dup2(out[1], 1) < 0 || dup2(err[1], 2) < 0)
            die("dup2");
        log_in(directory, host, user ? user : "tester", command);
    }
    close(in[0]);
    close(out[1]);
    close(err[1]);
    signal(SIGPIPE, SIG_IGN);

    struct stream input = {0, in[1]}, output = {out[0], 1}, errors = {err[0], 2};
    pthread_t input_thread, errors_thread;
    if ((errno = pthread_create(&input_thread, NULL, relay, &input)) ||
        (errno = pthread_create(&errors_thread, NULL, relay, &errors)))
        die("pthread_create");
    relay(&output);
    pthread_join(errors_thread, NULL);
    _exit(waitpid(shell, &status, 0) == shell && WIFEXITED(status) ? WEXITSTATUS(status) : 255);
}
