/* Runs of consecutive numbers. */
#ifndef BASE_RANGE_H
#define BASE_RANGE_H

#include "base/buffer.h"

struct range {
    uint32_t first, count;
};

/* Sorts the ranges and joins those that touch or overlap. Returns how many are left. */
uint32_t ranges_merge(struct range *ranges, uint32_t count);
/* "7", or "4-7". */
void put_range(struct buffer *out, struct range range);
/* "0-3,7" for ascending numbers. After `most_runs` it ends with " and 5 more". */
void put_runs(struct buffer *out, const uint32_t *numbers, size_t count, size_t most_runs);

#endif
