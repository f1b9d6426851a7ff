/*
 * Gives each fetched file its name. Hosts that wrote the same bytes under one name share it. Once two differ,
 * each host's is kept as NAME.HOST. What was there before this attempt is replaced. Failures leave errno.
 */
#ifndef FILES_HEAD_FETCH_MERGE_H
#define FILES_HEAD_FETCH_MERGE_H

#include "base/table.h"
#include "mpilite.h"

struct merge {
    const struct host *hosts; /* by node */
    void (*differs)(const char *path);
    /* By path: the nodes, each a u32, whose file that is. None for a directory, or a name that is split. */
    struct table writers;
    struct strings inputs, saved; /* the staged files that were replaced, and a second name for each */
};

struct entry {
    int directory;
    const char *path;       /* its last part is the entry's name in that directory */
    const char *name_there; /* its path in the staged directory */
    uint32_t node;
    const char *partial; /* the node's name for an unfinished file there */
};

/* Renames the file or link from its partial name. */
bool merge_place(struct merge *merge, struct entry entry);
/* For a directory: other hosts' files of that name become NAME.HOST. */
bool merge_make_way(struct merge *merge, struct entry entry);
/* If a file that was staged has lost its name to a split, it gets it back, so that a restart can stage it. */
void merge_end(struct merge *merge);

#endif
