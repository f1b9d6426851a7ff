/* An OpenSSH master that --keep-warm left running. */
#ifndef AGENT_TREE_SSH_MASTER_H
#define AGENT_TREE_SSH_MASTER_H

#include <stdbool.h>

/*
 * Asks it to take no more sessions, and to exit once those that it has are over; then removes its socket.
 * Merely removing that would let it remove its successor's later. Returns whether it was there.
 */
bool ssh_master_retire(const char *path);

#endif
