#include "control/stacks_show.h"

#include <stdlib.h>

#include "common/hostlist.h"

enum { JOB, WORLD, RANK, HOST, PID, PROGRAM, STATE, CHANNEL, FRAMES };

struct group {
    const struct strings *row;
    uint32_t *ranks;
    size_t count;
    struct strings hosts, frames;
};

static bool alike(const struct strings *a, const struct strings *b)
{
    static const size_t compared[] = {JOB, WORLD, PROGRAM, STATE, CHANNEL, FRAMES};
    for (size_t i = 0; i < COUNT(compared); i++)
        if (!text_equal(cell(a, compared[i]), cell(b, compared[i])))
            return false;
    return true;
}

static uint32_t number_in(const struct strings *row, size_t index)
{
    return (uint32_t)strtoul(cell(row, index), NULL, 10);
}

static void put_json_strings(struct buffer *out, const struct strings *list)
{
    put_u8(out, '[');
    for (uint32_t i = 0; i < list->count; i++) {
        put_text(out, i ? "," : "");
        put_json_string(out, list->items[i]);
    }
    put_u8(out, ']');
}

static void put_json(struct buffer *out, const struct group *group)
{
    static const char *const keys[] = {[PROGRAM] = "program", [STATE] = "state", [CHANNEL] = "wait_channel"};
    put_text(out, "{\"job\":");
    put_json_string(out, cell(group->row, JOB));
    put_format(out, ",\"world\":%u,\"ranks\":[", number_in(group->row, WORLD));
    for (size_t i = 0; i < group->count; i++)
        put_format(out, "%s%u", i ? "," : "", group->ranks[i]);
    put_text(out, "],\"hosts\":");
    put_json_strings(out, &group->hosts);
    for (size_t i = PROGRAM; i <= CHANNEL; i++) {
        put_format(out, ",\"%s\":", keys[i]);
        put_json_string(out, cell(group->row, i));
    }
    put_text(out, ",\"frames\":");
    put_json_strings(out, &group->frames);
    put_text(out, "}\n");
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
        strings_split(&group.frames, cell(group.row, FRAMES), "\n");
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
