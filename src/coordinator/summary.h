/* --summary: what each rank has used. */
#ifndef COORDINATOR_SUMMARY_H
#define COORDINATOR_SUMMARY_H

#include "coordinator/records.h"

/* Adds a table, and a line on the balance. Nothing if no rank has run. */
void summary_put(struct buffer *out, const struct records *records);

#endif
