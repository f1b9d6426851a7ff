#include "base/range.h"

#include <stdlib.h>

static int compare_ranges(const void *a, const void *b)
{
    uint32_t left = ((const struct range *)a)->first, right = ((const struct range *)b)->first;
    return (left > right) - (left < right);
}

uint32_t ranges_merge(struct range *ranges, uint32_t count)
{
    if (count > 1)
        qsort(ranges, count, sizeof *ranges, compare_ranges);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count;) {
        uint32_t first = ranges[i].first, end = first;
        for (; i < count && ranges[i].first <= end; i++)
            end = GREATER(end, ranges[i].first + ranges[i].count);
        ranges[kept++] = (struct range){first, end - first};
    }
    return kept;
}

void put_range(struct buffer *out, struct range range)
{
    put_format(out, "%u", range.first);
    if (range.count > 1)
        put_format(out, "-%u", range.first + range.count - 1);
}

void put_runs(struct buffer *out, const uint32_t *numbers, size_t count, size_t most_runs)
{
    size_t at = 0;
    for (size_t runs = 0; at < count && runs < most_runs; runs++) {
        struct range run = {numbers[at], 0};
        for (; at < count && numbers[at] == run.first + run.count; at++)
            run.count++;
        put_text(out, runs ? "," : "");
        put_range(out, run);
    }
    if (at < count)
        put_format(out, " and %zu more", count - at);
}
