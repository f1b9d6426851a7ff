/*
 * Turns the records of files/wire/fetch.h into files in a set's private folder. It trusts no record: a name
 * is one part of a path, each call starts from the descriptor of a directory in the node's own tree, and none
 * follows a link.
 *
 * It waits for the file system, so it runs in a helper. Modes are exact only with a umask of 0.
 */
#ifndef FILES_HEAD_FETCH_STORE_H
#define FILES_HEAD_FETCH_STORE_H

#include "files/head/ledger.h"
#include "files/head/private_folder.h"

/* How far one node's records have come. */
struct sender {
    char *tree;       /* its folder's name in the private one; NULL if it has sent nothing */
    int *directories; /* from that down to the current one */
    size_t depth;
    struct buffer path; /* that the current directory, or the entry at hand, is to get */
    size_t name_at;     /* where its path in the staged directory begins there */
    int file;
    int64_t time;
    uint64_t unsynced;      /* bytes of that file */
    struct buffer arrivals; /* for each entry: a u8 enum version_kind, its name, its attributes */
    bool ended, whole;
};

struct fetch_store {
    const char *pattern;
    const struct job *job;
    const struct host *hosts; /* by node */
    struct private_folder folder;
    struct sender *senders; /* likewise */
    uint32_t node_count;
};

/* Borrows its arguments, and touches no file. */
struct fetch_store fetch_store_open(const char *pattern, const struct job *job, const struct host *hosts,
                                    uint32_t node_count);
/* Removes the private folder, unless it is to `stay`. */
void fetch_store_close(struct fetch_store *store, bool stay);
/* Takes a piece. Returns NULL, or a message to free; after that, the node's pieces are ignored. */
char *fetch_store_write(struct fetch_store *store, uint32_t node, struct reader records);
/* No more will come from the node. Removes an unfinished file, and returns whether it has `sent_all` and all
 * is stored. */
bool fetch_store_end(struct fetch_store *store, uint32_t node, bool sent_all);

#endif
