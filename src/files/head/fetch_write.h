/*
 * The storer: the task that writes one set. It reads the nodes' FETCH_PIECE and FETCH_END, and then one
 * order. At end of file before that, it removes what has come.
 */
#ifndef FILES_HEAD_FETCH_WRITE_H
#define FILES_HEAD_FETCH_WRITE_H

#include <stdbool.h>
#include <stdint.h>

/* The tags of its MSG_HELPER frames. */
enum storer_message {
    /* To the storer. The nodes that are not whole are set apart if the set is the last, and else dropped. */
    STORER_PLACE,     /* the set is complete */
    STORER_SET_APART, /* it is not */
    /* From the storer, about a node. */
    STORER_TOOK,   /* the last answer to each frame; u32: the size of the piece, or 0 */
    STORER_WHOLE,  /* after FETCH_END */
    STORER_FAILED, /* a string: why the node's results have not all come */
    /* From the storer, after the order. */
    STORER_APART,  /* a string: the folder of what was set apart */
    STORER_MOVING, /* the destination may hold a part of the set, until STORER_DONE */
    STORER_DETOUR, /* node: enum detour; a string: the path */
    STORER_LEDGER, /* a part of the new ledger */
    STORER_DONE,   /* node: whether it still does; a string: why the set is not stored, or "" */
};

/* A sync shows no progress while it lasts, so after the order a call may take this many times
 * --start-timeout. */
enum { SYNC_PATIENCE = 10 };

struct storer_set {
    uint32_t number;
    bool was_half_moved; /* an earlier set, whose moves this one finishes first */
};

/* The context points to a struct storer_set. */
void fetch_write_main(void *context);

#endif
