/*
 * The engine of the read-only mount. It knows each directory by one listing, and lets the kernel cache all
 * that it is told. It answers one request at a time, and does no I/O itself.
 */
#ifndef FILES_NODE_SOFTWARE_H
#define FILES_NODE_SOFTWARE_H

#include "files/wire/share.h"
#include "mpilite.h"

/* Where the node's own files lie in the ranks' view. */
#define NODE_FILES "/.node"

/* Each hook blocks, and returns 0 or an errno. ESTALE means that the path now names another file. */
struct software_hooks {
    /* Both add entries. */
    int (*list)(const char *path, struct buffer *entries);
    int (*look)(const char *path, struct buffer *entries);
    /* Makes sure that the file can be read to its end, whatever becomes of its path. */
    int (*hold)(const char *path, const struct share_entry *file);
    /* The bytes are borrowed until the next call. */
    int (*read_chunk)(const char *path, const struct share_entry *file, uint64_t offset,
                      struct reader *bytes);
};

/* `own` names the files of /etc that stay the node's. Both arguments are borrowed. */
void software_start(const struct software_hooks *hooks, const struct exports *exports,
                    const struct strings *own);
/* Returns the reply, which is borrowed until the next call, and is empty if none is due. */
struct reader software_answer(struct reader request);

#endif
