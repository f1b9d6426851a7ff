#include "coordinator/summary.h"

#include "common/rows.h"

enum { MOST_RANK_ROWS = 16 };

/* Frees the first cell. The usage of a lost node's ranks is not known. */
static void add_row(struct rows *rows, char *first, const char *host, int status, bool ended,
                    struct usage usage)
{
    struct strings *row = APPEND(rows->items, rows->count);
    strings_take(row, first);
    strings_add(row, host);
    strings_add_format(row, ended ? "%d" : "-", status);
    if (!usage.peak)
        return;
    strings_add_format(row, "%.2f s", (double)usage.wall / 1000);
    strings_add_format(row, "%.2f s", (double)usage.cpu / 1000);
    strings_add_format(row, "%llu", (unsigned long long)usage.peak);
}

/* The longest wall time, all the CPU time, the highest peak, and the first failure's status or else the
 * highest. */
static void add_host(struct rows *rows, const struct records *records, uint32_t node)
{
    const struct node_record *record = &records->nodes[node];
    struct rank_record all = {0};
    for (uint32_t i = 0; i < record->proc_count; i++) {
        const struct rank_record *rank = &records->ranks[record->procs[i]];
        all.usage = (struct usage){GREATER(all.usage.wall, rank->usage.wall), all.usage.cpu + rank->usage.cpu,
                                   GREATER(all.usage.peak, rank->usage.peak)};
        all.status = all.failed     ? all.status
                     : rank->failed ? rank->status
                                    : GREATER(all.status, rank->status);
        all.failed |= rank->failed;
        all.ended |= rank->ended;
    }
    if (record->proc_count)
        add_row(rows, text_format("%u", record->proc_count), records->hosts[node].name, all.status, all.ended,
                all.usage);
}

static void put_balance(struct buffer *out, const struct records *records)
{
    const struct rank_record *least = NULL, *most = NULL, *largest = NULL, *ranks = records->ranks;
    uint64_t total = 0, count = 0;
    for (const struct rank_record *rank = ranks; rank < ranks + records->rank_count; rank++) {
        if (!rank->usage.peak)
            continue;
        least = !least || rank->usage.cpu < least->usage.cpu ? rank : least;
        most = !most || rank->usage.cpu > most->usage.cpu ? rank : most;
        largest = !largest || rank->usage.peak > largest->usage.peak ? rank : largest;
        total += rank->usage.cpu;
        count++;
    }
    if (!count)
        return;
    put_format(out, "balance: the mean CPU time is %.0f%% of the most; the most is %.2f s (",
               total ? 100.0 * (double)total / (double)(count * most->usage.cpu) : 100,
               (double)most->usage.cpu / 1000);
    records_put_rank(records, (uint32_t)(most - ranks), out);
    put_format(out, "); the least is %.2f s (", (double)least->usage.cpu / 1000);
    records_put_rank(records, (uint32_t)(least - ranks), out);
    put_text(out, "); the highest peak is ");
    put_memory(out, largest->usage.peak);
    put_text(out, " (");
    records_put_rank(records, (uint32_t)(largest - ranks), out);
    put_text(out, ")\n");
}

void summary_put(struct buffer *out, const struct records *records)
{
    bool by_host = records->rank_count > MOST_RANK_ROWS;
    const struct column columns[] = {
        {"", by_host ? "RANKS" : "RANK", CELL_TEXT},
        {"", "HOST", CELL_TEXT},
        {"", "STATUS", CELL_TEXT},
        {"", "WALL", CELL_TEXT},
        {"", "CPU", CELL_TEXT},
        {"", "PEAK", CELL_BYTES},
        {0},
    };
    struct rows rows = {0};
    for (uint32_t node = 0; by_host && node < records->node_count; node++)
        add_host(&rows, records, node);
    for (const struct rank_record *rank = records->ranks;
         !by_host && rank < records->ranks + records->rank_count; rank++)
        add_row(&rows,
                rank->world ? text_format("%u.%u", rank->world, rank->rank) : text_format("%u", rank->rank),
                records->hosts[rank->node].name, rank->status, rank->ended, rank->usage);
    put_rows(out, columns, &rows, false);
    rows_free(&rows);
    put_balance(out, records);
}
