#include "agent/queries/ps.h"

#include <stdlib.h>
#include <string.h>

#include "agent/core/self.h"
#include "agent/ranks/keeper_link.h"
#include "agent/ranks/output.h"
#include "agent/ranks/pmi_sockets.h"
#include "common/rows.h"
#include "common/scratch.h"
#include "files/wire/ship.h"

/* An orphan has lost the line to its rank, but has most likely kept its environment. */
static uint32_t proc_by_environment(pid_t pid)
{
    char *rank = proc_variable(pid, "MPILITE_RANK"), *world = proc_variable(pid, "MPILITE_WORLD");
    uint32_t number, index, proc = NO_PROC;
    if (text_number(rank, 0, MAX_RANKS, &number) && text_number(world, 0, MAX_RANKS, &index))
        for (size_t i = 0; i < ranks_count(); i++)
            if (ranks_at(i)->world->index == index && ranks_at(i)->world->first + number == ranks_at(i)->proc)
                proc = ranks_at(i)->proc;
    free(rank);
    free(world);
    return proc;
}

static uint32_t proc_of(const struct processes *all, const uint32_t *procs, size_t index)
{
    const struct process *process = &all->items[index];
    if (process->parent != keeper_link_pid())
        for (size_t i = index; i-- > 0;)
            if (all->items[i].pid == process->parent)
                return procs[i];
    for (size_t i = 0; i < ranks_count(); i++)
        if (ranks_at(i)->pid == process->group && ranks_at(i)->state == RANK_RUNNING)
            return ranks_at(i)->proc;
    return proc_by_environment(process->pid);
}

struct strings ps_shipped_words(pid_t pid, bool as_named)
{
    struct strings words = {0};
    struct buffer line = {0};
    if (agent_self()->job->settings.ship)
        proc_file(pid, "cmdline", &line);
    const char *at = buffer_text(&line), *end = at + line.size;
    bool loader = strstr(at, SCRATCH_SHIPPED_PATH_END "/");
    at += strlen(at) + 1;
    if (loader && at < end && text_equal(at, SHIP_LIBRARY_PATH)) {
        /* Each of the loader's options has a value. */
        const char *name = NULL;
        for (bool value = false; at < end && (value || *at == '-'); value = !value) {
            bool names = as_named && !value && text_equal(at, SHIP_ARGV0);
            at += strlen(at) + 1;
            name = names ? at : name;
        }
        for (; at < end; at += strlen(at) + 1)
            strings_add(&words, name && !words.count ? name : at);
    }
    buffer_free(&line);
    return words;
}

/* A shipped program is shown without its loader, and by the path that it has on the head. */
static char *command_of(const struct process *process)
{
    enum { LONGEST = 4096 };
    struct strings words = ps_shipped_words(process->pid, true);
    if (!words.count)
        return proc_command(process);
    const char *root = strstr(words.items[0], SCRATCH_SHIPPED_PATH_END "/");
    char *all = strings_join(&words, " ");
    char *command = text_format(
        "%.*s", LONGEST, root ? all + (root - words.items[0]) + strlen(SCRATCH_SHIPPED_PATH_END) : all);
    free(all);
    strings_free(&words);
    return command;
}

static void report_process(uint32_t tag, uint32_t proc, const struct process *process)
{
    struct strings cells = {0};
    strings_add_format(&cells, "%d", process->pid);
    strings_add_format(&cells, "%d", process->parent);
    strings_add(&cells, proc_state_name(process->state));
    strings_add_format(&cells, "%.2f", (double)process->cpu / 1000);
    strings_add_format(&cells, "%llu", (unsigned long long)process->memory);
    strings_take(&cells, command_of(process));
    strings_add(&cells, cell(&keeper_link_paths()->staged, 0));
    agent_row(tag, proc, &cells);
}

void ps_processes(struct frame *frame)
{
    struct processes all = proc_descendants(keeper_link_pid());
    uint32_t *procs = mem_new(all.count, sizeof *procs);
    for (size_t i = 0; i < all.count; i++) {
        procs[i] = proc_of(&all, procs, i);
        report_process(frame->tag, procs[i], &all.items[i]);
    }
    for (size_t i = 0; i < ranks_count() && !proc_available(); i++)
        if (ranks_at(i)->state == RANK_RUNNING)
            report_process(frame->tag, ranks_at(i)->proc,
                           &(struct process){.pid = ranks_at(i)->pid, .name = "no /proc"});
    free(procs);
    free(all.items);
}

bool ps_worker(const struct rank *rank, struct process *worker)
{
    static const char *const wrappers[] = {"sh",   "dash", "bash", "ash",  "ksh",    "zsh",
                                           "tcsh", "csh",  "fish", "time", "timeout"};
    if (rank->state != RANK_RUNNING || !proc_read(rank->pid, worker))
        return false;
    struct processes below = proc_descendants(rank->pid);
    for (size_t i = 0; i < below.count; i++) {
        /* A script goes by its own name, so what it waits for tells more. */
        char *channel = proc_wait_channel(worker->pid);
        bool wrapper = text_equal(channel, "do_wait");
        for (size_t w = 0; w < COUNT(wrappers); w++)
            wrapper |= text_equal(worker->name, wrappers[w]);
        if (wrapper && below.items[i].parent == worker->pid)
            *worker = below.items[i];
        free(channel);
    }
    free(below.items);
    return true;
}

void ps_missing_ranks(struct frame *frame)
{
    for (size_t i = 0; i < ranks_count(); i++) {
        struct strings cells = {0};
        if (service_waits_after_start_up(pmi_sockets_service(), frame->body, ranks_at(i)->proc)) {
            strings_add(&cells, "");
            agent_row(frame->tag, ranks_at(i)->proc, &cells);
        }
        if (!service_is_missing(pmi_sockets_service(), frame->body, ranks_at(i)->proc))
            continue;
        struct process worker;
        if (ps_worker(ranks_at(i), &worker)) {
            char *channel = proc_wait_channel(worker.pid);
            strings_add_format(&cells, "%s is %s%s%s", worker.name, proc_state_name(worker.state),
                               *channel ? " in " : "", channel);
            free(channel);
        } else {
            strings_add(&cells, ranks_at(i)->state == RANK_RUNNING ? "running" : "not started");
        }
        agent_row(frame->tag, ranks_at(i)->proc, &cells);
    }
}

void ps_silence(struct frame *frame)
{
    struct strings cells = {0};
    strings_add_format(&cells, "%llu", (unsigned long long)output_silence());
    agent_row(frame->tag, NO_PROC, &cells);
}
