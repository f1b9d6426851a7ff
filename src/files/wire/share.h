/*
 * The requests of --share. A node has two mounts, each with a server on the node and one on the head.
 * MSG_SHARE carries a request up and MSG_SHARE_REPLY its reply down, each after a u8 that names the mount.
 * The head answers every request of a mount, in order. The u8 alone says that the node's server has ended.
 *
 * A path is the index of an export, and then the names below it: 3/lib/libc.so.6. A handle of 0 is none.
 */
#ifndef FILES_WIRE_SHARE_H
#define FILES_WIRE_SHARE_H

#include "base/file.h"

enum share_mount {
    MOUNT_SOFTWARE, /* the read-only exports, which the node caches */
    MOUNT_WORK,     /* the writable ones, of which nothing is cached */
    MOUNT_COUNT
};

enum {
    SHARE_CHUNK =
        128 << 10, /* the most data in one read, or one write that is no append; the unit of the cache */
    SHARE_MOST_NAMES = 100000, /* in a read-only directory */
};

/* What each takes beside the path, and after the arrow what its reply has. */
enum share_op {
    /* Software. */
    SHARE_LIST,  /* owner: the checksum of a listing that the node has -> value: 1 if that holds; else data:
                    entries.  The path "" lists the exports */
    SHARE_ENTRY, /* -> data: one entry */
    SHARE_PIN,   /* keeps the file open, so that it can be read after it is replaced -> value: its stamp */
    SHARE_CHUNK_OF, /* owner: a stamp, offset -> data; value: 1 if it may be cached. ESTALE if the file is
                       another */
    /* Work. Where a handle may stand for the path, it comes first. */
    SHARE_STAT,           /* handle or path -> status */
    SHARE_SET,            /* handle or path; flags: SET_*, mode, size, times -> status */
    SHARE_ACCESS,         /* mode */
    SHARE_READLINK,       /* -> data */
    SHARE_MAKE,           /* mode with its type; other: a link's target -> status */
    SHARE_LINK,           /* other: the existing file -> status */
    SHARE_REMOVE,         /* flags: 1 for a directory -> the status before */
    SHARE_RENAME,         /* other: the new path; flags: 1 not to replace -> status */
    SHARE_OPEN,           /* flags, mode -> status; value: a handle; flags: 1 if its close can fail */
    SHARE_OPEN_DIRECTORY, /* -> the same */
    SHARE_READ,           /* handle, offset, size -> data */
    SHARE_READ_DIRECTORY, /* handle, offset, size: a count -> data: for each, u64 inode, u64 next offset, u8
                             type, name */
    SHARE_WRITE,          /* handle, offset, flags: O_APPEND, data -> value: bytes written */
    SHARE_ALLOCATE,       /* handle, mode, offset, size */
    SHARE_SYNC,           /* handle */
    SHARE_FLUSH,          /* handle, owner: as close does, for that owner's locks too */
    SHARE_CLOSE,          /* handle */
    SHARE_LOCK,           /* handle, owner, mode: F_RDLCK and so on, offset, size. It never waits: EAGAIN */
    SHARE_TEST_LOCK,      /* the same -> flags: the type, value: the start, and the status's size */
    SHARE_FLOCK,          /* handle, mode as for SHARE_LOCK */
    SHARE_STATFS,         /* -> data: u64 each: blocks, free, available, files, free files, block size */
    SHARE_OPS
};

enum { SET_MODE = 1, SET_SIZE = 2, SET_TIMES = 4 };

/* Nanoseconds may be UTIME_NOW or UTIME_OMIT. */
struct share_time {
    int64_t seconds;
    uint32_t nanoseconds;
};

/*
 * What the node takes a path to name, or to lie in. A rename elsewhere may have given that path to another
 * file since, and the head then answers for the one that is meant, or with ESTALE.
 */
struct share_anchor {
    enum { ANCHOR_NONE, ANCHOR_SELF, ANCHOR_PARENT } kind;
    uint64_t device, inode;
};

/* The flags of open that travel have the same numbers on every CPU type, as errno's values have. */
struct share_request {
    enum share_op op;
    const char *path, *other;
    uint64_t handle, owner, offset, size;
    uint32_t flags, mode;
    struct share_time times[2]; /* of access and of modification */
    struct reader data;
    struct share_anchor anchor, other_anchor;
};

struct share_status {
    uint64_t device, inode, size, blocks;
    uint32_t mode, links;
    struct share_time times[3]; /* of access, of modification and of change */
};

struct share_reply {
    uint32_t error; /* an errno, or 0 */
    uint32_t flags;
    uint64_t value;
    struct share_status status;
    struct reader data;
};

/* A name in a read-only directory. */
struct share_entry {
    const char *name, *target;
    uint32_t mode; /* the owner's bits say what the user may do */
    uint64_t size;
    int64_t time;   /* see file_time */
    uint64_t stamp; /* of a regular file: other contents have another */
    bool lasting;   /* that also holds beyond this job, so its chunks may be cached */
};

struct share_status share_status_of(const struct stat *status);

/* What is got borrows from the reader. */
void put_share_request(struct buffer *buffer, struct share_request request);
struct share_request get_share_request(struct reader *reader);
void put_share_reply(struct buffer *buffer, struct share_reply reply);
struct share_reply get_share_reply(struct reader *reader);
void put_share_entry(struct buffer *buffer, struct share_entry entry);
struct share_entry get_share_entry(struct reader *reader);
/* Of a listing. It is never 0. */
uint64_t share_checksum(struct reader listing);

#endif
