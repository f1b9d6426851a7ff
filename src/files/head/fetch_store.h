/*
 * Turns the records of files/wire/fetch.h into files in the DIR of --fetch. It trusts no record: a name is
 * one part of a path, each call starts from the descriptor of a directory inside DIR, and none follows a
 * link.
 *
 * It waits for the file system, so it runs in a helper. Modes are exact only with a umask of 0.
 */
#ifndef FILES_HEAD_FETCH_STORE_H
#define FILES_HEAD_FETCH_STORE_H

#include "mpilite.h"

struct fetch_store;

/* Borrows its arguments. `hosts` is by node. `differs` learns each path that is split into NAME.HOST. */
struct fetch_store *fetch_store_create(const char *pattern, const struct job *job, const struct host *hosts,
                                       uint32_t node_count, void (*differs)(const char *path));
/* Removes the files that are not whole. */
void fetch_store_destroy(struct fetch_store *store);
/* Takes a piece. Returns NULL, or a message to free; after that, the node's pieces are ignored. */
char *fetch_store_write(struct fetch_store *store, uint32_t node, struct reader records);
/* No more will come from the node. Returns whether all that it sent is stored. */
bool fetch_store_end(struct fetch_store *store, uint32_t node);

#endif
