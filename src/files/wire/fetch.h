/*
 * The messages that bring results to the head. They run between a node's keeper and the coordinator, always
 * on the remote shell.
 *
 * A set is what all nodes have changed since the last one that was stored. The head asks for one with
 * FETCH_TAKE while the ranks are stopped, and each keeper sends LAST_SET unasked once its ranks have ended.
 * A keeper begins with FETCH_FOUND. If it has found anything, pieces and FETCH_END follow, and it waits to
 * hear what has become of the set. It removes its copy only when the last one is stored.
 */
#ifndef FILES_WIRE_FETCH_H
#define FILES_WIRE_FETCH_H

#include "files/wire/attributes.h"

/* The number of the set at the end of an attempt. The others count from 1. */
enum { LAST_SET = 0 };

/* The tag of MSG_FETCH. */
enum fetch_report {
    FETCH_HELD,  /* a string: the staged directory, which stays from now on unless its results are stored */
    FETCH_FOUND, /* u32 set; u8: whether there is anything, if only a directory; u32 files and links; u64
                    bytes */
    FETCH_PIECE, /* whole records */
    FETCH_END,   /* a string: why not all could be sent, or "" */
    FETCH_OVER,  /* from each agent, once: its keeper will send no more. A string: why, or "" if it is done */
};

/* The body of MSG_FETCH_REPLY is one of these as a u8, a u32 set, and what is listed here. */
enum fetch_reply {
    FETCH_TAKE,
    FETCH_WRITTEN, /* u32: the size of a piece; u32: how many bytes the node may have under way at most */
    FETCH_STORED,  /* the set is on the head's disk */
    FETCH_DROPPED, /* it is not, so the next one must hold its changes too */
    FETCH_KEEP,    /* send no more, and leave the results where they are. It may come at any time */
    FETCH_RECOVER, /* a string: the node's name. What dead jobs have left there is to be its last set */
};

/* A record is a u8 kind and what the kind names. A name is one part of a path, in the current directory. */
enum fetch_record {
    FETCH_ENTER, /* a name, attributes: a directory, which becomes the current one */
    FETCH_LEAVE,
    FETCH_GONE,  /* the whole path, in the staged directory, of something that the ranks have removed */
    FETCH_LINK,  /* a name, attributes, the target */
    FETCH_FILE,  /* a name, attributes */
    FETCH_DATA,  /* u64 offset, bytes: for that file. What no such record covers is a hole */
    FETCH_CLOSE, /* u64 size */
};

/* Among the results, this folder stands for SHIPPED_ROOT. */
#define SHIPPED_RESULTS "mpilite-shipped"
/* With a job's id: a folder in which its results arrive, and one that holds results. */
#define PRIVATE_PREFIX ".mpilite-"
#define RESULTS_PREFIX "mpilite-"

/* These go by the last part of a path. The first also holds for a file that mpilite has yet to finish. */
bool is_private_folder(const char *name);
bool is_result_folder(const char *name);

#endif
