/* Tells a new job's user of results that earlier jobs have left on this node. */
#ifndef AGENT_QUERIES_KEPT_RESULTS_H
#define AGENT_QUERIES_KEPT_RESULTS_H

#include <stdbool.h>

/* Looks for them, once, in a helper that gets a moment and is then given up without a word. */
void kept_results_mention(void);
bool kept_results_over(void);

#endif
