/* The part of --check or --clean that touches files, run as a task. There is one at a time. */
#ifndef AGENT_QUERIES_FILE_QUERY_H
#define AGENT_QUERIES_FILE_QUERY_H

#include "common/task.h"

/*
 * `run` is called in the helper, where agent_row and agent_note work as in the agent. Then `done` is called
 * in the agent, with a message if a path has not answered for --start-timeout.
 */
void file_query_start(void (*run)(void), enum hang hang, void (*done)(const struct task_end *end));
/* The job is ending: kills the helper, and names the path if it was waiting for one. `done` is not called. */
void file_query_cancel(void);

#endif
