/* The kernel's FUSE protocol, as far as --share speaks it: version 7.31, in the byte order of this machine.
 */
#ifndef FILES_NODE_FUSE_H
#define FILES_NODE_FUSE_H

#include "files/wire/share.h"

enum fuse_opcode {
    FUSE_LOOKUP = 1,
    FUSE_FORGET,
    FUSE_GETATTR,
    FUSE_SETATTR,
    FUSE_READLINK,
    FUSE_SYMLINK,
    FUSE_MKNOD = 8,
    FUSE_MKDIR,
    FUSE_UNLINK,
    FUSE_RMDIR,
    FUSE_RENAME,
    FUSE_LINK,
    FUSE_OPEN,
    FUSE_READ,
    FUSE_WRITE,
    FUSE_STATFS,
    FUSE_RELEASE,
    FUSE_FSYNC = 20,
    FUSE_FLUSH = 25,
    FUSE_INIT,
    FUSE_OPENDIR,
    FUSE_READDIR,
    FUSE_RELEASEDIR,
    FUSE_FSYNCDIR,
    FUSE_GETLK,
    FUSE_SETLK,
    FUSE_SETLKW,
    FUSE_ACCESS,
    FUSE_CREATE,
    FUSE_INTERRUPT,
    FUSE_BATCH_FORGET = 42,
    FUSE_FALLOCATE,
    FUSE_RENAME2 = 45,
    FUSE_OPCODES
};

enum { FUSE_ROOT = 1, FUSE_MOST_DATA = 1 << 20, FUSE_LARGEST_REQUEST = FUSE_MOST_DATA + 4096 };

/* For FUSE_INIT. */
enum {
    FUSE_ASYNC_READ = 1 << 0,
    FUSE_POSIX_LOCKS = 1 << 1,
    FUSE_ATOMIC_O_TRUNC = 1 << 3,
    FUSE_BIG_WRITES = 1 << 5,
    FUSE_FLOCK_LOCKS = 1 << 10,
    FUSE_PARALLEL_DIROPS = 1 << 18,
    FUSE_MAX_PAGES = 1 << 22,
    FUSE_CACHE_SYMLINKS = 1 << 23,
};

enum { FOPEN_DIRECT_IO = 1, FOPEN_KEEP_CACHE = 2, FOPEN_CACHE_DIR = 8 };
enum {
    FATTR_MODE = 1 << 0,
    FATTR_UID = 1 << 1,
    FATTR_GID = 1 << 2,
    FATTR_SIZE = 1 << 3,
    FATTR_ATIME = 1 << 4,
    FATTR_MTIME = 1 << 5,
    FATTR_FH = 1 << 6,
    FATTR_ATIME_NOW = 1 << 7,
    FATTR_MTIME_NOW = 1 << 8,
};
enum { FUSE_LK_FLOCK = 1 };

struct fuse_lock {
    uint64_t start, end;
    uint32_t type, pid;
};

/* The fixed part of a request's body. Names or data follow it. */
union fuse_arguments {
    uint64_t number; /* of FORGET, RENAME, LINK and INTERRUPT */
    struct {
        uint32_t major, minor, max_readahead, flags;
    } init;
    struct {
        uint32_t count, unused;
    } batch;
    struct {
        uint32_t valid, padding;
        uint64_t handle, size, owner, seconds[3];
        uint32_t nanoseconds[3], mode, unused, uid, gid, unused_too;
    } set;
    struct {
        uint32_t mode, unused;
    } make; /* also ACCESS */
    struct {
        uint64_t directory;
        uint32_t flags, padding;
    } rename;
    struct {
        uint32_t flags, mode;
    } open; /* also CREATE */
    struct {
        uint64_t handle, offset;
        uint32_t size, unused;
        uint64_t owner;
        uint32_t flags, padding;
    } io;
    struct {
        uint64_t handle, unused, owner;
    } flush; /* also RELEASE and FSYNC */
    struct {
        uint64_t handle, offset, size;
        uint32_t mode, padding;
    } allocate;
    struct {
        uint64_t handle, owner;
        struct fuse_lock lock;
        uint32_t flags, padding;
    } lock;
};

struct fuse_request {
    uint32_t opcode;
    uint64_t unique, node;
    pid_t caller;
    union fuse_arguments in;
    struct reader rest;
    const char *name, *second_name; /* at the start of the rest; else "" */
};

/* False if the bytes are no request. It borrows from them. */
bool fuse_parse(struct reader bytes, struct fuse_request *request);

/* What the kernel is told of a file. Every file is the user's own. */
struct fuse_file {
    uint64_t node; /* 0 for a name that is not there */
    struct share_status status;
    bool lasts; /* the kernel need never ask again */
};

/* A reply begins with this, and its parts are added in order. */
void fuse_begin(struct buffer *reply, uint64_t unique, int error);
void fuse_put_init(struct buffer *reply, const struct fuse_request *request, uint32_t wanted);
void fuse_put_entry(struct buffer *reply, struct fuse_file file);
void fuse_put_attributes(struct buffer *reply, struct fuse_file file);
void fuse_put_opened(struct buffer *reply, uint64_t handle, uint32_t flags);
/* The numbers are those of SHARE_STATFS. */
void fuse_put_statfs(struct buffer *reply, struct reader numbers);
/* Adds a name of a directory, unless the names would then take more than `room` bytes. */
bool fuse_put_name(struct buffer *reply, size_t room, uint64_t inode, uint64_t next, uint32_t type,
                   const char *name);
/* Sets the length, and returns the whole. */
struct reader fuse_finish(struct buffer *reply);

#endif
