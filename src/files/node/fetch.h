/*
 * In the keeper: sending the results to the head, as files/wire/fetch.h describes. Whatever ends that early
 * leaves them on the node.
 */
#ifndef FILES_NODE_FETCH_H
#define FILES_NODE_FETCH_H

#include "transport.h"

/* Before each rank's program. Without staged files it does nothing. Returns NULL, or a message to free. */
char *fetch_prepare(const struct job *job, struct link *agent);
/* Once no process is left. Calls `done`, perhaps at once, when the scratch directories may be removed. */
void fetch_start(void (*done)(void));
/* Takes the body of MSG_FETCH_REPLY. */
void fetch_hear_reply(struct reader body);
/* For a keeper without an agent: lets the staged directory go if it holds no results. It takes seconds at
 * most. */
void fetch_give_up(void);

#endif
