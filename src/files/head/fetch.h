/*
 * The head's side of --fetch, a client of the machine. It passes the nodes' pieces to a helper that writes
 * them, paces the nodes, and knows whose results are not yet stored. See files/wire/fetch.h.
 */
#ifndef FILES_HEAD_FETCH_H
#define FILES_HEAD_FETCH_H

#include "transport.h"

/* Takes MSG_FETCH. */
void fetch_hear(const struct frame *frame);
/* For EFFECT_STOP_FETCH. While the front lives, it does nothing unless results are on their way. */
void fetch_stop(void);
/*
 * Once the tree is done: ends the helper, gives the warnings, and raises EVENT_RESULTS_LEFT for each node
 * that still has results. Then it calls `done`, at once if there is no helper.
 */
void fetch_finish(void (*done)(void));
/* Adds nothing unless results are on their way. */
void fetch_put_progress(struct buffer *line);

#endif
