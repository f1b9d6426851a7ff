/*
 * --clean on one node. A job is dead only on evidence: it has left a scratch directory of this user's,
 * and no keeper holds any of its directories.
 */
#ifndef AGENT_QUERIES_CLEAN_H
#define AGENT_QUERIES_CLEAN_H

#include "transport.h"

/* A row for each process and file: job, kind, pid, command or path, and what became of it. */
void clean_node(struct frame *frame);

#endif
