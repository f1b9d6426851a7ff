/*
 * storm SEED JOBS: starts jobs on several nodes, one after another, and sends each random signals at random
 * moments. It is the subreaper of them all, so any survivor is its descendant, and it signals nothing else.
 * At the first survivor, hang or wrong status it tells that job's story and exits with 1.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define ONE_OF(array) ((array)[below(COUNT(array))])
#define TELL(...) fprintf(story, __VA_ARGS__)

/* Microseconds. */
enum { STEP = 500, PATIENCE = 20 * 1000 * 1000, MOST_PROCESSES = 1024 };

static FILE *story;
static char *story_text;
static size_t story_size;
static unsigned short state[3];
static long start_up; /* how long a whole brief job takes here */

static long below(long limit)
{
    return nrand48(state) % limit;
}

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static void read_file(const char *path, char *text, size_t size)
{
    int fd = open(path, O_RDONLY);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    text[got < 0 ? 0 : got] = '\0';
    if (fd >= 0)
        close(fd);
}

/* The live descendants whose "PID (NAME) STATE" holds `name`. Each of them has one thread that forks. */
static long find(const char *name, pid_t *found, bool tell)
{
    pid_t all[MOST_PROCESSES] = {getpid()};
    long count = 0;
    for (size_t next = 0, total = 1; next < total; next++) {
        char path[64], text[4096], *end;
        snprintf(path, sizeof path, "/proc/%d/stat", all[next]);
        read_file(path, text, 48);
        if (next && strstr(text, name) && !strstr(text, ") Z")) {
            found[count++] = all[next];
            if (tell)
                TELL("  %s\n", text);
        }
        snprintf(path, sizeof path, "/proc/%d/task/%d/children", all[next], all[next]);
        read_file(path, text, sizeof text);
        for (char *at = text; total < MOST_PROCESSES && (all[total] = (pid_t)strtol(at, &end, 10)); at = end)
            total++;
    }
    return count;
}

static _Noreturn void fail(const char *why)
{
    pid_t found[MOST_PROCESSES];
    char errors[4096];
    TELL("%s\n", why);
    find("(", found, true);
    read_file("storm.stderr", errors, sizeof errors);
    fclose(story);
    printf("%s%s", story_text, errors);
    exit(1);
}

static void be_patient(long since, const char *why)
{
    if (now() - since > PATIENCE)
        fail(why);
    usleep(STEP);
}

/* Returns once mpilite runs, in a process group of its own. */
static pid_t launch(const char *mode)
{
    static const char *const hosts[] = {"-host=n1:2,n2:2", "-host=localhost:2,n1,n2", "-host=n1,n2,n3,n4"};
    static const char *const links[] = {"--link=auto", "--link=ssh"};
    static const char *const fanouts[] = {"--fanout=2", "--fanout=32"};
    const char *host = ONE_OF(hosts), *link = ONE_OF(links), *fanout = ONE_OF(fanouts);
    bool again = strcmp(mode, "failing") == 0;
    const char *policy = again ? "--on-failure=restart" : "--on-failure=abort";
    const char *limit = again ? "--restarts=1000" : "--timeout=600";
    const char *words[] = {"mpilite", "--grace=0.05", host,     link, fanout,
                           policy,    limit,          "unruly", mode, NULL};
    for (const char **word = words; *word; word++)
        TELL("%s%c", *word, word[1] ? ' ' : '\n');
    int running[2];
    pid_t pid = pipe2(running, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        fail("cannot fork");
    if (pid == 0) {
        setpgid(0, 0);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), 1);
        dup2(open("storm.stderr", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), 2);
        execvp(words[0], (char **)words);
        _exit(127);
    }
    close(running[1]);
    char none;
    if (read(running[0], &none, 1) != 0)
        fail("cannot wait for exec");
    close(running[0]);
    return pid;
}

/* Half of the moments fall early in the start, where most can go wrong. */
static void dawdle(void)
{
    long pause = below(1000) * start_up / (below(2) ? 1000 : 10000);
    TELL("after %ld us: ", pause);
    usleep((useconds_t)pause);
}

static void signal_front(pid_t front, int number)
{
    bool group = below(2);
    TELL("signal %d to the %s\n", number, group ? "group" : "front");
    kill(group ? -front : front, number);
}

static bool has_keeper(pid_t pid)
{
    char path[64], text[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, pid);
    read_file(path, text, sizeof text);
    snprintf(path, sizeof path, "/proc/%ld/stat", strtol(text, NULL, 10));
    read_file(path, text, sizeof text);
    return strstr(text, "(mpilite-keeper)");
}

static void kill_role(const char *role)
{
    pid_t found[MOST_PROCESSES], victim = 0;
    for (long since = now(), choice = below(1000); !victim; be_patient(since, "hang: it never started")) {
        long count = find(role, found, false);
        victim = count ? found[choice % count] : 0;
        /* Until its exec, a rank bears its keeper's name, and a remote shell its agent's. */
        if (strstr(role, "keeper") ? getsid(victim) != victim : !has_keeper(victim))
            victim = 0;
    }
    TELL("SIGKILL to %d %s\n", victim, role);
    kill(victim, SIGKILL);
}

static int await(pid_t front)
{
    int status = 0;
    for (long since = now(); waitpid(front, &status, WNOHANG) == 0;)
        be_patient(since, "hang");
    TELL("%s %d\n", WIFEXITED(status) ? "exit status" : "died by signal",
         WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
    return status;
}

static bool any_child(void)
{
    pid_t pid;
    while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
        continue;
    return pid == 0;
}

static void try_job(void)
{
    static const char *const modes[] = {"plain", "daemon", "daemon", "brief", "failing"};
    static const char *const roles[] = {"(mpilite-agent)", "(mpilite-keeper)"};
    static const int pauses[] = {SIGSTOP, SIGTSTP, SIGCONT, SIGWINCH};
    static const int ends[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGKILL, 0, 0};
    pid_t found[MOST_PROCESSES];
    const char *mode = ONE_OF(modes);
    bool brief = strcmp(mode, "brief") == 0, lasts = !brief && strcmp(mode, "failing") != 0;
    int end = ONE_OF(ends);
    end = lasts || end ? end : SIGTERM;
    pid_t front = launch(mode);
    for (long i = below(4); i > 0; i--) {
        dawdle();
        signal_front(front, ONE_OF(pauses));
    }
    dawdle();
    if (end) {
        /* A stopped front is woken by its agent. Without one it is like any other stopped process. */
        bool watched = lasts && find(roles[0], found, false);
        signal_front(front, end);
        if (!watched)
            kill(front, SIGCONT);
    } else {
        /* It may be on its way to stopping itself. */
        for (long since = now(); !find(roles[1], found, false); kill(front, SIGCONT))
            be_patient(since, "hang: it never started");
        kill_role(ONE_OF(roles));
        siginfo_t info = {0};
        for (long since = now(); !info.si_pid;
             waitid(P_PID, (id_t)front, &info, WEXITED | WNOHANG | WNOWAIT)) {
            kill(front, SIGCONT);
            be_patient(since, "hang");
        }
    }
    int status = await(front);
    if (end ? !(WIFSIGNALED(status) && WTERMSIG(status) == end) && !(brief && status == 0)
            : !WIFEXITED(status) || WEXITSTATUS(status) != 125)
        fail("wrong status");
    /*
     * A STOP to the group can catch the agent between fork and setsid, where it can do nothing. The kernel
     * wakes such a group when its job is orphaned, but not while we, in its session, adopt the orphans.
     */
    if (end == SIGKILL)
        kill(-front, SIGCONT);
    /* A front that returned has waited for everything, but for an orphaned keeper's last instructions. */
    if (end != SIGKILL && (end ? any_child() : find("(unruly)", found, false) > 0))
        fail("survivors when it returned");
    for (long since = now(); any_child();)
        be_patient(since, "survivors");
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: storm SEED JOBS\n", stderr);
        return 2;
    }
    unsigned long seed = strtoul(argv[1], NULL, 10), jobs = strtoul(argv[2], NULL, 10);
    state[1] = (unsigned short)seed;
    state[2] = (unsigned short)(seed >> 16);
    prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
    story = open_memstream(&story_text, &story_size);
    long began = now();
    if (await(launch("brief")) != 0)
        fail("a job fails by itself");
    start_up = now() - began;
    for (unsigned long job = 1; job <= jobs; job++) {
        fclose(story);
        free(story_text);
        story = open_memstream(&story_text, &story_size);
        TELL("seed %lu, job %lu: ", seed, job);
        try_job();
    }
    printf("%lu jobs\n", jobs);
    return 0;
}
