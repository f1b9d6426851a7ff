#include "agent/queries/stacks.h"

#include <stdlib.h>
#include <string.h>

#include "agent/core/acks.h"
#include "agent/core/self.h"
#include "agent/queries/ps.h"
#include "common/task.h"
#include "files/node.h"

enum { MOST_AT_ONCE = 4, START_TIMEOUT = 3000, GDB_TIMEOUT = 15 * 1000, MOST_OUTPUT = 256 << 10 };

struct probe {
    struct task gdb;
    uint32_t proc;
    pid_t pid;
    struct strings cells;
    char *frames; /* NULL until gdb has given them */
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

/*
 * gdb takes a shipped loader for the program, and finds the libraries but not the program itself. The loader
 * has mapped that first, so the head of its list of files tells how far the program was moved.
 */
static void add_shipped_program(struct strings *argv, pid_t pid)
{
    struct strings words = ps_shipped_words(pid, false);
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

static void run_gdb(void *context)
{
    const struct probe *probe = context;
    struct strings argv = {0};
    struct buffer output = {0};
    /* Only in the rank's view are its files there, and with --share the head's gdb too. */
    if (agent_self()->job->exports.count && agent_self()->node != HEAD)
        share_join(probe->pid);
    strings_split(&argv, "gdb|-nx|-batch|-iex|set auto-load off|-iex|set debuginfod enabled off|-p", "|");
    strings_add_format(&argv, "%d", probe->pid);
    add_shipped_program(&argv, probe->pid);
    strings_split(&argv, "-ex|bt 64", "|");
    task_run_program(&argv, &output, MOST_OUTPUT);
    char *frames = frames_of(buffer_text(&output));
    task_post_text(0, frames);
    free(frames);
}

static void take_frames(void *context, struct frame *frame)
{
    struct probe *probe = context;
    probe->frames = text_copy(get_string(&frame->body));
}

static void report(struct probe *probe)
{
    strings_take(&probe->cells, probe->frames ? probe->frames : text_copy(""));
    probe->frames = NULL;
    agent_row(stacks.tags[0], probe->proc, &probe->cells);
}

static void proceed(void);

static void gdb_ended(void *context, const struct task_end *end)
{
    if (end->outcome == TASK_HUNG && !stacks.gdb_hangs)
        agent_note(NOTE_WARNING, "%s", end->message);
    stacks.gdb_hangs |= end->outcome == TASK_HUNG;
    report(context);
    stacks.running--;
    proceed();
}

static bool start_gdb(struct probe *probe)
{
    return !stacks.gdb_hangs &&
           task_start(&probe->gdb, &(struct task_plan){run_gdb, take_frames, gdb_ended, .context = probe,
                                                       .patience = START_TIMEOUT, .timeout = GDB_TIMEOUT,
                                                       .may_idle = true, .hang = HANG_GDB});
}

static void probe_rank(const struct rank *rank)
{
    struct process worker;
    if (!ps_worker(rank, &worker))
        return;
    struct probe *probe = stacks.probes;
    while (probe->gdb.running)
        probe++;
    probe->proc = rank->proc;
    probe->pid = worker.pid;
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
}

void stacks_take(struct frame *frame)
{
    *APPEND(stacks.tags, stacks.tag_count) = frame->tag;
    proceed();
}

void stacks_cancel(void)
{
    stacks.cancelled = true;
    for (size_t i = 0; i < MOST_AT_ONCE; i++)
        if (stacks.probes[i].gdb.running) {
            task_stop(&stacks.probes[i].gdb);
            gdb_ended(&stacks.probes[i], &(struct task_end){.outcome = TASK_KILLED});
        }
}
