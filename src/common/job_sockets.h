/*
 * Where a user's jobs on this host are found: a private directory with one socket for each, named by the
 * job's id. A socket that nobody listens on is removed by whoever finds it.
 */
#ifndef COMMON_JOB_SOCKETS_H
#define COMMON_JOB_SOCKETS_H

#include "base/text.h"

/* The sockets of --keep-warm lie in the same directory, and have names that begin so. */
#define WARM_PREFIX "ssh-"

/* Milliseconds: how often a job looks for its files, and how long and how often others look for a job's. */
enum { RENEWAL_INTERVAL = 1500, LONGEST_RENEWAL = 5000, RENEWAL_LOOK = 20 };

/* Makes the directory of a file in it again, if it has gone. False with errno. */
bool job_sockets_make_directory_of(const char *path);
/* This user's directory, made if need be and checked; to free. NULL if no place is usable. */
char *job_sockets_directory(void);
/* Returns the job's listening socket, or -1. */
int job_sockets_enter(const char *job);
/* Whether a caller is the job's owner or root. */
bool job_sockets_admits(int fd);
/*
 * Makes the socket again if it has been removed, as by a cleaner of /tmp, and returns the new listener; else
 * -1. On a file system that can hang it does nothing.
 */
int job_sockets_renew(void);
bool job_sockets_may_hang(void);
/* Whether a job of this user listens on a socket that has been removed, and that it has yet to make again. */
bool job_sockets_are_missing(void);
/* Keeps a job's --name for as long as the job lives. False if another job of this user has it. */
bool job_sockets_claim_name(const char *name);
/*
 * Makes a change in the directory, through a helper if that can hang. Returns NULL, or a message to free if
 * it did not answer within a second.
 */
char *job_sockets_change(void (*change)(void *context), void *context);
/* The same, to remove the socket if there is one. */
char *job_sockets_remove(void);

/*
 * The paths of this user's sockets or, with `others`, of every other user's. A place that does not answer
 * within a second is passed over, with a message in `problems`.
 */
struct strings job_sockets_list(bool others, struct strings *problems);
/* Returns a connection, or -1 with errno; ENOENT if the socket was stale. */
int job_sockets_connect(const char *path);

#endif
