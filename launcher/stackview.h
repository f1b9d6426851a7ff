/* Showing the rows of --stacks, with ranks that are doing the same thing as one. */
#ifndef LAUNCHER_STACKVIEW_H
#define LAUNCHER_STACKVIEW_H

#include "launcher/report.h"

void put_stacks(struct buffer *out, const struct rows *rows, bool several_jobs, bool json);

#endif
