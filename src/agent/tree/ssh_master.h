/* An OpenSSH master that --keep-warm left running. */
#ifndef AGENT_TREE_SSH_MASTER_H
#define AGENT_TREE_SSH_MASTER_H

#include <stdbool.h>

/*
 * Asks the master to take no more sessions, and to exit once its present ones are over; then removes its
 * socket. If the socket were merely removed, the master would later remove its successor's. Returns whether a
 * master was listening.
 */
bool ssh_master_retire(const char *path);

#endif
