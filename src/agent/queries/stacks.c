#include "agent/queries/stacks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/ps.h"
#include "base/file.h"
#include "base/spawn.h"

enum { MOST_AT_ONCE = 4, GDB_TIMEOUT = 15 * 1000, MOST_OUTPUT = 256 << 10 };

struct probe {
    pid_t gdb;
    uint32_t proc;
    struct strings cells;
    struct stream output;
    struct timer deadline;
};

static struct {
    uint32_t *tags; /* of the requests; the first is being answered */
    size_t tag_count, next, running;
    bool cancelled;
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

static void kill_gdb(void *context)
{
    const struct probe *probe = context;
    if (probe->gdb > 0)
        kill(-probe->gdb, SIGKILL);
}

static void bound_output(void *context)
{
    struct probe *probe = context;
    probe->output.in.size = LESSER(probe->output.in.size, MOST_OUTPUT);
}

static bool start_gdb(struct probe *probe)
{
    const char *search = getenv("PATH");
    char *path = file_find_program("gdb", search ? search : "/usr/bin");
    struct strings argv = {0};
    strings_split(&argv, "gdb|-nx|-batch|-iex|set auto-load off|-iex|set debuginfod enabled off|-ex|bt 64|-p",
                  "|");
    strings_add(&argv, probe->cells.items[0]);
    int ends[2] = {-1, -1};
    if (path && pipe2(ends, O_CLOEXEC) == 0)
        probe->gdb = spawn(&(struct spawn){
            .path = path, .argv = argv.items, .env = environ, .stdio = {-1, ends[1], ends[1]}});
    file_close(&ends[1]);
    strings_free(&argv);
    free(path);
    if (probe->gdb <= 0) {
        file_close(&ends[0]);
        return false;
    }
    probe->output = (struct stream){.on_input = bound_output, .context = probe};
    stream_open(&probe->output, ends[0], -1);
    timer_start(&probe->deadline, GDB_TIMEOUT, kill_gdb, probe);
    return true;
}

static void report(struct probe *probe)
{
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
    while (probe->gdb)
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
        while (!stacks.cancelled && stacks.next < ranks_count() && stacks.running < MOST_AT_ONCE)
            probe_rank(ranks_at(stacks.next++));
        if (stacks.running)
            return;
        ack_done(stacks.tags[0]);
        stacks.tags[0] = stacks.tags[--stacks.tag_count];
        stacks.next = 0;
    }
    agent_review();
}

void stacks_take(struct frame *frame)
{
    *APPEND(stacks.tags, stacks.tag_count) = frame->tag;
    proceed();
}

bool stacks_reaped(pid_t pid)
{
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        if (stacks.probes[i].gdb == pid) {
            report(&stacks.probes[i]);
            stacks.running--;
            proceed();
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
