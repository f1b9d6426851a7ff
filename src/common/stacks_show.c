#include "common/stacks_show.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "common/hostlist.h"

enum { JOB, WORLD, RANK, HOST, PID, PROGRAM, STATE, CHANNEL, FRAMES };

struct group {
    const struct strings *row;
    uint32_t *ranks;
    size_t count;
    struct strings hosts, frames;
};

/* The frames from the outermost MPI call on, or NULL. Within that call, a rank that polls is somewhere else
 * each moment. */
static const char *from_mpi_call(const struct strings *row)
{
    const char *call = NULL;
    for (const char *at = cell(row, FRAMES); *at; at += strcspn(at, "\n"), at += *at != '\0')
        if (text_starts(at, "MPI_") || text_starts(at, "PMPI_") || text_starts(at, "pmpi_"))
            call = at;
    return call;
}

static bool alike(const struct strings *a, const struct strings *b)
{
    static const size_t compared[] = {JOB, WORLD, PROGRAM, STATE, CHANNEL, FRAMES};
    const char *call = from_mpi_call(a), *other = from_mpi_call(b);
    bool in_mpi =
        call && other && text_equal(cell(a, STATE), "stopped") == text_equal(cell(b, STATE), "stopped");
    if (in_mpi && !text_equal(call, other))
        return false;
    for (size_t i = 0; i < COUNT(compared) && (!in_mpi || compared[i] < STATE); i++)
        if (!text_equal(cell(a, compared[i]), cell(b, compared[i])))
            return false;
    return true;
}

static uint32_t number_in(const struct strings *row, size_t index)
{
    return (uint32_t)strtoul(cell(row, index), NULL, 10);
}

static void put_json(struct buffer *out, const struct group *group)
{
    json_text(out, "job", cell(group->row, JOB));
    json_number(out, "world", number_in(group->row, WORLD));
    json_numbers(out, "ranks", group->ranks, group->count);
    json_texts(out, "hosts", &group->hosts);
    json_text(out, "program", cell(group->row, PROGRAM));
    json_text(out, "state", cell(group->row, STATE));
    json_text(out, "wait_channel", cell(group->row, CHANNEL));
    json_texts(out, "frames", &group->frames);
    json_end(out);
}

static void put_line(struct buffer *out, struct buffer *line)
{
    put_printable(out, line->data, line->size);
    put_u8(out, '\n');
    buffer_free(line);
}

static void put_lines(struct buffer *out, const struct group *group, bool several_jobs)
{
    struct buffer line = {0};
    const char *channel = cell(group->row, CHANNEL);
    if (several_jobs)
        put_format(&line, "job %s, ", cell(group->row, JOB));
    put_ranks(&line, group->ranks, group->count, number_in(group->row, WORLD));
    put_text(&line, " on ");
    hostlist_fold(&group->hosts, &line);
    put_format(&line, ": %s is %s%s%s", cell(group->row, PROGRAM), cell(group->row, STATE),
               *channel ? " in " : "", channel);
    put_text(&line, group->frames.count ? "" : " (no backtrace: gdb is missing there, or may not attach)");
    put_line(out, &line);
    for (uint32_t i = 0; i < group->frames.count; i++) {
        put_format(&line, "  #%-2u %s", i, group->frames.items[i]);
        put_line(out, &line);
    }
}

void put_stacks(struct buffer *out, const struct rows *rows, bool several_jobs, bool json)
{
    bool *shown = mem_new(rows->count, sizeof *shown);
    for (size_t first = 0; first < rows->count; first++) {
        if (shown[first])
            continue;
        struct group group = {.row = &rows->items[first]};
        for (size_t i = first; i < rows->count; i++) {
            const struct strings *row = &rows->items[i];
            if (!alike(group.row, row))
                continue;
            shown[i] = true;
            *APPEND(group.ranks, group.count) = number_in(row, RANK);
            if (!strings_have(&group.hosts, cell(row, HOST)))
                strings_add(&group.hosts, cell(row, HOST));
        }
        const char *call = from_mpi_call(group.row);
        strings_split(&group.frames, call ? call : cell(group.row, FRAMES), "\n");
        if (json)
            put_json(out, &group);
        else
            put_lines(out, &group, several_jobs);
        free(group.ranks);
        strings_free(&group.hosts);
        strings_free(&group.frames);
    }
    free(shown);
}
