#include "agent/queries/stacks.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/ps.h"
#include "base/file.h"
#include "base/helper.h"

enum { MOST_AT_ONCE = 4, START_TIMEOUT = 3000, GDB_TIMEOUT = 12 * 1000, MOST_OUTPUT = 256 << 10 };

struct probe {
    struct helper gdb; /* it seeks gdb, and then becomes it */
    uint32_t proc;
    struct strings cells;
    struct stream output;
    struct timer deadline;
};

static struct {
    uint32_t *tags; /* of the requests; the first is being answered */
    size_t tag_count, running;
    uint32_t next; /* a proc */
    bool cancelled;
    bool gdb_hangs; /* the rest of this request does without it */
    struct probe probes[MOST_AT_ONCE];
} stacks;

/* From "#1  0x7f2a in name (arguments) at place" keeps "name at place", which equal stacks share. */
static char *frames_of(const char *output)
{
    struct strings lines = {0};
    struct buffer frames = {0};
    strings_split(&lines, output, "\n");
    for (uint32_t i = 0; i < lines.count; i++) {
        const char *at = lines.items[i] + strspn(lines.items[i], "#0123456789 ");
        if (lines.items[i][0] != '#')
            continue;
        const char *in = *at == 'x' ? strstr(at, " in ") : NULL, *name = in ? in + 4 : at;
        const char *open = strstr(name, " ("), *close = strrchr(name, ')');
        put_format(&frames, "%s%.*s%s", frames.size ? "\n" : "",
                   open ? (int)(open - name) : (int)strlen(name), name, open && close ? close + 1 : "");
    }
    strings_free(&lines);
    return buffer_take(&frames);
}

static void finish_probe(struct probe *probe);

static void kill_gdb(void *context)
{
    struct probe *probe = context;
    if (!probe->gdb.pid)
        return;
    kill(-probe->gdb.pid, SIGKILL);
    finish_probe(probe);
}

static void check_start(void *context)
{
    struct probe *probe = context;
    struct process process;
    const char *path = helper_stuck_on(&probe->gdb, 0);
    if (!path || !proc_read(probe->gdb.pid, &process) || !text_equal(process.name, "mpilite-helper")) {
        timer_start(&probe->deadline, GDB_TIMEOUT, kill_gdb, probe);
        return;
    }
    if (!stacks.gdb_hangs)
        agent_note(NOTE_WARNING, "--stacks does without gdb: %s is on a file system that hangs", path);
    stacks.gdb_hangs = true;
    kill_gdb(probe);
}

static void bound_output(void *context)
{
    struct probe *probe = context;
    probe->output.in.size = LESSER(probe->output.in.size, MOST_OUTPUT);
}

/*
 * gdb takes a shipped loader for the program, and finds the libraries but not the program itself. The loader
 * has mapped that first, so the head of its list of files tells how far the program was moved.
 */
static void add_shipped_program(struct strings *argv, pid_t pid)
{
    struct strings words = ps_shipped_words(pid);
    if (!words.count)
        return;
    char *link = text_format("/proc/%d/cwd/", pid);
    struct buffer command = {0};
    put_format(&command, "add-symbol-file %s", *words.items[0] == '/' ? "" : link);
    for (const char *at = words.items[0]; *at; at++)
        put_format(&command, "\\%c", *at);
    /* glibc's name for that list, and musl's. gdb refuses the one that it does not know. */
    const char *offsets[] = {"**((unsigned\\ long**)&_r_debug+1)",
                             "**(*(unsigned\\ long***)&_dl_debug_addr+1)"};
    for (size_t i = 0; i < COUNT(offsets); i++) {
        strings_add(argv, "-ex");
        strings_add_format(argv, "%s -o %s", buffer_text(&command), offsets[i]);
    }
    buffer_free(&command);
    free(link);
    strings_free(&words);
}

static void become_gdb(int fd, void *context)
{
    const struct probe *probe = context;
    setpgid(0, 0);
    const char *search = getenv("PATH");
    char *path = file_find_program("gdb", search ? search : "/usr/bin");
    if (!path)
        return;
    struct strings argv = {0};
    strings_split(&argv, "gdb|-nx|-batch|-iex|set auto-load off|-iex|set debuginfod enabled off|-p", "|");
    strings_add(&argv, probe->cells.items[0]);
    add_shipped_program(&argv, (pid_t)strtol(probe->cells.items[0], NULL, 10));
    strings_split(&argv, "-ex|bt 64", "|");
    dup2(fd, 1);
    dup2(fd, 2);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    helper_waits_for(path);
    execv(path, argv.items);
}

static bool start_gdb(struct probe *probe)
{
    if (stacks.gdb_hangs ||
        !helper_start(&probe->gdb, &(struct helper_task){.run = become_gdb, .context = probe}))
        return false;
    probe->output = (struct stream){.on_input = bound_output, .context = probe};
    stream_open(&probe->output, probe->gdb.fd, -1);
    timer_start(&probe->deadline, START_TIMEOUT, check_start, probe);
    return true;
}

static void report(struct probe *probe)
{
    helper_stop(&probe->gdb);
    while (stream_read(&probe->output))
        continue;
    strings_take(&probe->cells, frames_of(buffer_text(&probe->output.in)));
    agent_row(stacks.tags[0], probe->proc, &probe->cells);
    stream_close(&probe->output);
    timer_stop(&probe->deadline);
    *probe = (struct probe){0};
}

static void probe_rank(const struct rank *rank)
{
    struct process worker;
    if (!ps_worker(rank, &worker))
        return;
    struct probe *probe = stacks.probes;
    while (probe->gdb.pid)
        probe++;
    probe->proc = rank->proc;
    strings_add_format(&probe->cells, "%d", worker.pid);
    strings_add(&probe->cells, worker.name);
    strings_add(&probe->cells, proc_state_name(worker.state));
    strings_take(&probe->cells, proc_wait_channel(worker.pid));
    if (start_gdb(probe))
        stacks.running++;
    else
        report(probe);
}

static void proceed(void)
{
    while (stacks.tag_count) {
        for (const struct rank *rank;
             !stacks.cancelled && stacks.running < MOST_AT_ONCE && (rank = ranks_from(stacks.next));) {
            stacks.next = rank->proc + 1;
            probe_rank(rank);
        }
        if (stacks.running)
            return;
        ack_done(stacks.tags[0]);
        stacks.tags[0] = stacks.tags[--stacks.tag_count];
        stacks.next = 0;
        stacks.gdb_hangs = false;
    }
    agent_review();
}

static void finish_probe(struct probe *probe)
{
    report(probe);
    stacks.running--;
    proceed();
}

void stacks_take(struct frame *frame)
{
    *APPEND(stacks.tags, stacks.tag_count) = frame->tag;
    proceed();
}

bool stacks_reaped(pid_t pid)
{
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        if (stacks.probes[i].gdb.pid == pid) {
            finish_probe(&stacks.probes[i]);
            return true;
        }
    return false;
}

void stacks_cancel(void)
{
    stacks.cancelled = true;
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        kill_gdb(&stacks.probes[i]);
}

bool stacks_over(void)
{
    return !stacks.running;
}
