/* Placement: which host each rank runs on. Hosts are indices into `plan->hosts`. */
#ifndef PLAN_PLACE_H
#define PLAN_PLACE_H

#include "plan/plan.h"

/*
 * Returns the host of each rank of the command line, or NULL with `*error` to free.
 * Lost hosts are passed over, so their ranks go to unused slots first and then wrap round.
 */
uint32_t *place_job(const struct plan *plan, char **error);

/*
 * Places `count` spawned ranks into `hosts`: on free slots first, then wrapping round. `load` holds each
 * host's live ranks and is kept up. `wanted` is "" or a list of the job's hosts, joined by commas.
 * Returns NULL, or a message to free.
 */
char *place_spawn(const struct plan *plan, const char *wanted, uint32_t count, uint32_t *load,
                  uint32_t *hosts);

/* Prints a placement for --dry-run and --display-map: a table, or JSON lines with `plan->json`. */
void place_show(const struct plan *plan, const uint32_t *hosts, struct buffer *out);

#endif
