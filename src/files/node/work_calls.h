/* For files/node/work.c: turns one request of the kernel into one for the head, and its reply into the
 * kernel's. */
#ifndef FILES_NODE_WORK_CALLS_H
#define FILES_NODE_WORK_CALLS_H

#include "files/node/fuse.h"

/* A request of the kernel that has yet to be answered. */
struct call {
    struct call *next;
    uint32_t opcode; /* 0 if the kernel waits for nothing */
    uint64_t unique, node;
    pid_t caller;
    uint32_t room; /* for the names of a directory */
    bool interrupted;
    enum { WHOLE, PIECE, LAST_PIECE } part;
    size_t size;        /* of a piece */
    char *path, *other; /* which the request borrows */
    struct share_request request;
};

enum { TO_HEAD = -1 };

/* Fills in the call's request, and returns TO_HEAD. Otherwise it returns the answer: an errno, or 0. */
int work_call_ask(struct call *call, const struct fuse_request *in);
/* For a reply without an error: adds the parts of the kernel's, and returns an errno or 0. */
int work_call_tell(const struct call *call, const struct share_reply *reply, struct buffer *out);

#endif
