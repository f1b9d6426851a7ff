#include "coordinator/event_log.h"

#include <stdlib.h>

#include "base/json.h"
#include "common/event_file.h"

static void put_start(struct buffer *line, const struct records *records, const struct effect *effect)
{
    (void)effect;
    char *command = plan_command(records->plan);
    json_text(line, "name", records->plan->name);
    json_number(line, "pid", records->attempt->front);
    json_number(line, "attempt", records->attempt->job.attempt);
    json_number(line, "ranks", plan_size(records->plan));
    json_number(line, "nodes", records_busy_nodes(records));
    json_text(line, "command", command);
    free(command);
}

static void put_rank(struct buffer *line, const struct records *records, const struct effect *effect)
{
    const struct rank_record *rank = &records->ranks[effect->proc];
    json_number(line, "world", rank->world);
    json_number(line, "rank", rank->rank);
    json_text(line, "host", records->hosts[rank->node].name);
    if (rank->pid)
        json_number(line, "pid", rank->pid);
    else
        json_text(line, "pid", NULL);
}

static void put_abort(struct buffer *line, const struct records *records, const struct effect *effect)
{
    put_rank(line, records, effect);
    json_number(line, "code", effect->exit.code);
}

static void put_exit(struct buffer *line, const struct records *records, const struct effect *effect)
{
    put_rank(line, records, effect);
    json_number(line, "status", records->ranks[effect->proc].status);
    json_text(line, "signal", effect->exit.kind == EXIT_SIGNAL ? effect->exit.text : NULL);
    json_bool(line, "failed", records->ranks[effect->proc].failed);
    json_key(line, "cpu_seconds");
    put_format(line, "%.3f", (double)effect->exit.usage.cpu / 1000);
    json_number(line, "peak_memory_bytes", (long long)effect->exit.usage.peak);
}

static void put_lost(struct buffer *line, const struct records *records, const struct effect *effect)
{
    const struct node_record *node = &records->nodes[effect->node];
    /* In the first world, a rank's proc is its rank. */
    size_t count = 0;
    while (count < node->proc_count && !records->ranks[node->procs[count]].world)
        count++;
    json_text(line, "host", records->hosts[effect->node].name);
    json_numbers(line, "ranks", node->procs, count);
    json_text(line, "reason", effect->text);
}

static void put_stall(struct buffer *line, const struct records *records, const struct effect *effect)
{
    (void)effect;
    json_key(line, "seconds");
    put_format(line, "%g", records->plan->stall_timeout / 1000.0);
}

static void put_fetch(struct buffer *line, const struct records *records, const struct effect *effect)
{
    (void)records;
    json_bool(line, "last", effect->set.last);
    json_number(line, "files", (long long)effect->set.files);
    json_number(line, "bytes", (long long)effect->set.bytes);
    json_key(line, "paused_seconds");
    put_format(line, "%.3f", effect->timeout / 1000.0);
    json_text(line, "error", effect->set.problem);
}

static void put_status(struct buffer *line, const struct records *records, const struct effect *effect)
{
    if (effect->entry == LOG_RESTART)
        json_number(line, "attempt", records->attempt->job.attempt + (effect->outcome.next == NEXT_RESTART));
    json_number(line, "status", effect->outcome.status);
}

void event_log_write(const struct records *records, const struct effect *effect)
{
    static const struct {
        const char *name;
        void (*put_members)(struct buffer *, const struct records *, const struct effect *);
    } entries[] = {
        [LOG_START] = {"start", put_start}, [LOG_RANK] = {"rank", put_rank},
        [LOG_ABORT] = {"abort", put_abort}, [LOG_EXIT] = {"exit", put_exit},
        [LOG_LOST] = {"lost", put_lost},    [LOG_SUSPEND] = {"suspend", NULL},
        [LOG_RESUME] = {"resume", NULL},    [LOG_RESTART] = {"restart", put_status},
        [LOG_STALL] = {"stall", put_stall}, [LOG_END] = {"end", put_status},
        [LOG_FETCH] = {"fetch", put_fetch},
    };
    /*
     * The start tells the number of ranks, so it waits for the next entry if the nodes must first be
     * asked.
     */
    static bool start_is_owed;
    if (effect->entry == LOG_START && effect->count == 0) {
        start_is_owed = true;
        return;
    }
    if (start_is_owed) {
        start_is_owed = false;
        event_log_write(records, &(struct effect){EFFECT_LOG, .entry = LOG_START, .count = 1});
    }
    struct buffer *line = event_file_begin(entries[effect->entry].name);
    if (!line)
        return;
    if (entries[effect->entry].put_members)
        entries[effect->entry].put_members(line, records, effect);
    event_file_finish();
}
