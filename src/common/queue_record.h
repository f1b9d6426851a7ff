/*
 * The files by which a user's --queue jobs know of each other. They lie in the private directory. The digit
 * in their names is the version of this format.
 *
 *   queue1-JOB               of a job that holds slots, read and written under a lock on the directory.
 *                            u8: 1; u64 ticket; u64 lease; u32 count, and for each host its name, user, u16
 *                            port, slots, GPUs and a u16 that is unused; then perhaps u64: the boot clock at
 *                            which its slots are free. A list of slots or GPUs ends at a /
 *   queue1-JOB.holds         a FIFO that the front and the head's agent keep open and locked
 *   queue2-TICKET-JOB        of a job that waits: the same record, with a 0 first. The ticket has 16
 *                            hexadecimal digits, so the names alone give the order of the line
 *   queue2-TICKET-JOB.waits  a FIFO, of the helper that waits for its slots
 *
 * Other jobs poll a FIFO, so they wake when it is written to or its owners are gone.
 */
#ifndef COMMON_QUEUE_RECORD_H
#define COMMON_QUEUE_RECORD_H

#include "mpilite.h"

#define QUEUE_PREFIX "queue1-"
#define QUEUE_WAITING_PREFIX "queue2-"
#define QUEUE_HOLDS ".holds"
#define QUEUE_WAITS ".waits"

struct queue_record {
    bool holds;
    uint64_t ticket;  /* the lowest is served first */
    uint64_t lease;   /* milliseconds after its owners' death by which its ranks have ended */
    uint64_t free_at; /* or 0 */
    struct host *hosts;
    uint32_t host_count;
};

/* Each `path` is a record's. These return false with errno. */
bool queue_record_write(const char *path, const struct queue_record *record);
/* The record borrows its strings from `bytes`, and the caller frees its `hosts`. */
bool queue_record_read(const char *path, struct buffer *bytes, struct queue_record *record);
/* Only the first such time counts. */
void queue_record_set_free_at(const char *path, uint64_t free_at);
/* Removes it with its FIFOs. */
void queue_record_remove(const char *path);

/* Locks the directory of a record, which is made if it has gone. Returns what to close, or -1. */
int queue_lock(const char *path, bool wait);

bool queue_fifo_is_at(int fd, const char *path, const char *suffix);
/* Unless `*fd` is that FIFO, it makes and locks a new one in its place. False with errno. */
bool queue_fifo_renew(int *fd, const char *path, const char *suffix);
/* Returns another job's FIFO to poll, or -1. That is with ESRCH if its owners are gone. */
int queue_fifo_open(const char *path, const char *suffix);

/* A job's own place in the queue. */
struct queue_place {
    char *path, *waiting_path; /* of its two records; NULL without --queue */
    int fifo;
    bool released;
};

/* Gives the slots back, at once or after so many milliseconds. It waits a second at most. */
void queue_release(struct queue_place *place, uint64_t delay);

#endif
