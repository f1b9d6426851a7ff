/*
 * The front's side of its writers: the helpers that write wherever a write can hang. The event log has one,
 * the files of -outfile-pattern share one, and stdout and stderr have one each if they are on a file server.
 * So one hung file holds up neither the front's signals nor the message that names it.
 */
#ifndef FRONT_WRITERS_H
#define FRONT_WRITERS_H

#include "front/output_queue.h"
#include "plan/attempt.h"

struct writer_hooks {
    void (*progress)(void);
    void (*failed)(const struct output_queue *queue, const char *why, int error);
    /*
     * Answers writers_open, in order. `queue` is NULL if the file cannot be opened, with an errno in
     * `error`.
     */
    void (*opened)(uint32_t ticket, struct output_queue *queue, const char *path, int error);
};

/* Starts the output queues, and opens the event log unless `events` is NULL. False after a message. */
bool writers_prepare(const char *events, const struct writer_hooks *hooks);
/* Starts the writers that the plan needs. False after a message. */
bool writers_start(struct attempt *attempt);
/* In a forked child: closes its copies of the front's links, so that the writers can see the front die. */
void writers_disown(void);
void writers_open(uint32_t ticket, const char *path);
/* Whether any writers_open is still unanswered. */
bool writers_opening(void);
/* The bytes that are not yet written, here or in a writer. */
size_t writers_backlog(void);
/* From now on output is dropped where a reader is blocked, and a writer that hangs is abandoned. */
void writers_stop_waiting(void);
/* Lets writers go on that were stopped with the front. */
void writers_wake(void);
/* Asks the writers to finish, and returns whether they all have. Call it again after each `progress`. */
bool writers_close(void);

#endif
