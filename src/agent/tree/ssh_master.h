/* An OpenSSH master that --keep-warm left running. Each function takes the path of its socket. */
#ifndef AGENT_TREE_SSH_MASTER_H
#define AGENT_TREE_SSH_MASTER_H

#include <stdbool.h>
#include <stddef.h>

/* These two ask the kernel, and touch no file. */
bool ssh_master_listens(const char *path);
size_t ssh_master_clients(const char *path);

/*
 * Runs a command through the master, as ssh would, with these as its stdin, stdout and stderr. To start ssh
 * for that would take longer than all else in a warm launch. It blocks, and exits with the command's status.
 * It returns only if there is no master, or that refuses the session.
 */
void ssh_master_run(const char *path, const char *command, const int stdio[3]);

/*
 * Asks the master to take no more sessions, and removes its socket. If the socket were merely removed, the
 * master would later remove its successor's. It exits at once if it has no client, and otherwise when their
 * sessions are over. Returns whether a master was listening.
 */
bool ssh_master_retire(const char *path);
/* The same, for one of its clients, whose session will never end and does not count. */
void ssh_master_abandon(const char *path);

#endif
