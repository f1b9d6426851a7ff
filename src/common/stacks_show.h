/* Showing the rows of --stacks, with ranks that are doing the same thing as one. */
#ifndef COMMON_STACKS_SHOW_H
#define COMMON_STACKS_SHOW_H

#include "common/rows.h"

void put_stacks(struct buffer *out, const struct rows *rows, bool several_jobs, bool json);

#endif
