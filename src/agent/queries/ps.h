/* --ps, and other answers about the job's processes on this node. */
#ifndef AGENT_QUERIES_PS_H
#define AGENT_QUERIES_PS_H

#include "agent/ranks/table.h"
#include "base/proc.h"
#include "transport.h"

/* A row for each process: pid, parent, state, CPU seconds, resident bytes, command. */
void ps_processes(struct frame *frame);
/*
 * A row for each rank that has not come to a barrier: what it is doing. And one with "" for each that waits
 * in it after MPI's start-up.
 */
void ps_missing_ranks(struct frame *frame);
/* One row, for MSG_SILENCE. */
void ps_silence(struct frame *frame);
/* The process that does a rank's work: the program that a wrapper script waits for. False if none runs. */
bool ps_worker(const struct rank *rank, struct process *worker);
/* The words of a program that runs through a shipped loader, from its path on. None for another process. */
/* The first word is the file that the loader has loaded, or with `as_named` the name that it was started by.
 */
struct strings ps_shipped_words(pid_t pid, bool as_named);

#endif
