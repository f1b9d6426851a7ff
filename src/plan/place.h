/* Placement: which host each rank runs on. Hosts are indices into `plan->hosts`. */
#ifndef PLAN_PLACE_H
#define PLAN_PLACE_H

#include "plan/hostset.h"

/* Sets the hosts' slots and an open count. Call it again when more hardware is known. */
void place_fit(struct plan *plan);
/* Whether placement depends on this host's hardware, which is not yet known. */
bool place_lacks_hardware(const struct plan *plan, const struct plan_host *host);
bool place_lacks_any_hardware(const struct plan *plan);
/* Whether no host with a rank lacks that. Otherwise those hosts must be asked, and the job placed again. */
bool place_is_final(const struct plan *plan, const uint32_t *hosts);

/*
 * Returns the host of each rank of the command line, or NULL with `*error` to free.
 * Lost hosts are passed over, so their ranks go to unused slots first and then wrap round.
 */
uint32_t *place_job(const struct plan *plan, char **error);

/*
 * Places `count` spawned ranks into `hosts`: on free slots first, then wrapping round; or with a `turn`, so
 * many to each host in turn. `load` holds each host's live ranks and is kept up. `wanted` is "" or a list of
 * the job's hosts, joined by commas. Returns NULL, or a message to free.
 */
char *place_spawn(const struct plan *plan, const char *wanted, uint32_t count, uint32_t turn, uint32_t *load,
                  uint32_t *hosts);

/* For place_job: how many ranks a host gets in one turn, and the order of --rank-by. */
uint32_t place_turn(enum deal deal, const struct plan_host *host);
void place_order(const struct plan *plan, uint32_t *hosts);

/*
 * Prints a placement for --dry-run and --display-map: a table, or JSON lines with `plan->json`. For this
 * host, or for all under --topology, it shows CPUs and GPUs, and adds what is wrong with them to `problems`.
 * Returns false if that would keep the job from starting.
 */
bool place_show(const struct plan *plan, const uint32_t *hosts, struct buffer *out, struct strings *problems);

#endif
